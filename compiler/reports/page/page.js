// Draws what the address says, and lets keys change it.

const VIEWS = {
  ...(states.before && { changes: ["Changes", changesView] }),
  overview: ["Overview", overview],
  policy: ["Policy", policyView],
  contents: ["Contents", contentsView],
};
const [list, detail, search] = ["list", "detail", "search"].map(byId);
const isNarrow = () => matchMedia("(max-width: 800px)").matches;
const redraw = (node, children) => (node.replaceChildren(), fill(node, {}, children));
const stops = () => [...list.querySelectorAll(".item, summary")]
  .filter((node) => node.tagName === "SUMMARY" || !node.closest("details:not([open])"));
let drawn, current;

function drawHeader(view) {
  const link = (choice, text, isCurrent) => el("a", { href: href(choice), ...(isCurrent && { "aria-current": "true" }) }, text);
  const focused = [...document.querySelectorAll("nav a")].indexOf(document.activeElement);
  redraw(byId("views"), Object.entries(VIEWS).map(([name, [title]]) => link({ view: name }, title, name === view)));
  byId("states").hidden = !states.before;
  redraw(byId("states"), [["before", "Before"], ["after", "After"]].map(([name, title]) =>
    link({ state: name, row: address.row }, title, state === states[name])));
  document.querySelectorAll("nav a")[focused]?.focus();
  const counts = [
    states.before && plural(changes.length, "change"), state.summary,
    plural(state.rows.size, "row"), plural(state.layers, "layer"),
  ];
  byId("counts").textContent = counts.filter(Boolean).join(" \u00b7 ");
  if (document.activeElement !== search) search.value = address.q ?? "";
}

function drawList(view) {
  redraw(list, VIEWS[view][1]());
  if (!list.firstChild) list.append(el("p", {}, `Nothing here matches \u201c${address.q}\u201d.`));
  for (const node of list.querySelectorAll(".item, summary")) node.tabIndex = -1;
  list.scrollTop = 0;
  makeTabStop(stops()[0]);
}

// The list is one stop for Tab, and the arrows move within it.
function makeTabStop(node) {
  list.querySelector("[tabindex='0']")?.setAttribute("tabindex", -1);
  node?.setAttribute("tabindex", 0);
}

function markChosen() {
  current?.removeAttribute("aria-current");
  const name = ["finding", "rule", "change", "row"].find((each) => each in address);
  current = name && list.querySelector(`[data-${name}="${CSS.escape(address[name])}"]`);
  if (!current) return;
  current.setAttribute("aria-current", "true");
  current.closest("details")?.setAttribute("open", "");
  current.scrollIntoView({ block: "nearest" });
  makeTabStop(current);
}

function draw() {
  readAddress();
  const view = Object.hasOwn(VIEWS, address.view) ? address.view : Object.keys(VIEWS)[0];
  const wasInDetail = detail.contains(document.activeElement), last = current;
  drawHeader(view);
  if (drawn !== href({})) drawList(view);
  drawn = href({});
  markChosen();
  const chosen = chosenDetail();
  detail.classList.toggle("idle", !chosen);
  detail.hidden = !chosen && view === "contents";
  redraw(detail, chosen ?? [para(faint("Choose a line to see who did it, where, and what it reaches. The arrow keys move."))]);
  detail.scrollTop = 0;
  if (chosen && (wasInDetail || isNarrow())) detail.focus();
  else if (wasInDetail) (last?.isConnected ? last : stops()[0])?.focus();
}

function move(event) {
  const all = stops(), at = all.indexOf(document.activeElement);
  const next = all[{ ArrowDown: at + 1, ArrowUp: at - 1, Home: 0, End: all.length - 1 }[event.key]];
  if (!next) return;
  event.preventDefault();
  makeTabStop(next);
  next.focus();
  if (next.href && !isNarrow()) location.replace(next.href);
}

document.addEventListener("keydown", (event) => {
  if (event.altKey || event.ctrlKey || event.metaKey) return;
  if (event.target === search) {
    if (event.key === "ArrowDown") move(event);
  } else if (event.key === "Escape") location.hash = href({});
  else if (!detail.contains(event.target)) move(event);
});
search.addEventListener("input", () => location.replace(href({ q: search.value })));
window.addEventListener("hashchange", draw);
draw();
