const LINES_IN_CELL = 3, PROFILES_AT_ONCE = 200, NAMED = 12;
// A cell is what one profile has for a row: a map from a fact's name to its value and its author.
const cells = data.cells.map((facts) =>
  new Map(facts.map(([name, value, layer, place]) => [name, { name, value, layer, place }])));
const profiles = data.profiles.map((profile) => ({
  ...profile,
  cells: new Map(profile.cells.map(([id, number]) => [id, cells[number]])),
  findings: data.findings.filter((found) => found.profiles.includes(profile.name)),
}));
const audited = profiles.filter((profile) => profile.title);
const rows = [...new Set(audited.flatMap((profile) => [...profile.cells.keys()]))].map(compare);
let shownProfiles = PROFILES_AT_ONCE;

const whence = (at) => [el("span", { class: kind(at.layer) }, at.layer), " ", faint(at.place)];
const some = (names) =>
  names.slice(0, NAMED).join(", ") + (names.length > NAMED ? ` and ${names.length - NAMED} more` : "");

function valueIn(cell, name) {
  return cell.get(name)?.value ?? "(unset)";
}

// Profiles whose values for a row are all equal form a variant, whoever wrote those values.
function compare(id) {
  const distinct = [...new Set(audited.map((profile) => profile.cells.get(id)))];
  const present = distinct.filter((cell) => cell?.has("plugin"));
  const names = [...new Set(present.flatMap((cell) => [...cell.keys()]))];
  const differing = names.filter((name) => new Set(present.map((cell) => valueIn(cell, name))).size > 1);
  const gist = (cell) => JSON.stringify(
    cell?.has("plugin") ? differing.map((name) => valueIn(cell, name)) : cell?.get("state").value ?? "absent");
  const byGist = new Map(), variantOf = new Map();
  for (const profile of audited) {
    const cell = profile.cells.get(id), key = gist(cell);
    if (!byGist.has(key)) byGist.set(key, { cell, profiles: [] });
    byGist.get(key).profiles.push(profile);
    variantOf.set(profile, byGist.get(key));
  }
  const variants = [...byGist.values()].sort((a, b) => b.profiles.length - a.profiles.length);
  const usual = variants[0].profiles.length > (variants[1]?.profiles.length ?? 0) ? variants[0] : null;
  const facts = distinct.flatMap((cell) => [...(cell?.values() ?? [])]);
  const words = [id, ...facts.map((fact) => `${fact.name} ${fact.value} ${fact.layer}`)].join(" ").toLowerCase();
  return { id, differing, variants, variantOf, usual, words };
}

// The facts that tell a cell from the others of its row, those that depart from the usual first.
function telling(row, cell) {
  if (!cell.has("plugin")) return [cell.get("state")];
  if (!row.differing.length) return [cell.get(valueIn(cell, "state") === "enabled" ? "plugin" : "state")];
  const usual = row.usual?.cell;
  const departs = (name) => Boolean(usual) && valueIn(usual, name) !== valueIn(cell, name);
  const names = [...row.differing].sort((a, b) => departs(b) - departs(a));
  return names.map((name) => cell.get(name) ?? { name, value: "(unset)", layer: "", place: "" });
}

function brief(fact) {
  const isBare = ["state", "plugin"].includes(fact.name);
  const name = isBare ? "" : faint(`${cut(fact.name.replace(/^config\./, ""), 24)} `);
  const layer = el("small", { class: kind(fact.layer) }, fact.layer);
  return el("span", {}, name, el("code", {}, cut(fact.value, 28)), layer);
}

function drawCell(row, profile) {
  const cell = profile.cells.get(row.id), facts = cell ? telling(row, cell) : [];
  const lines = cell ? facts.slice(0, LINES_IN_CELL).map(brief) : [faint("absent")];
  if (facts.length > LINES_IN_CELL) lines.push(faint(`and ${facts.length - LINES_IN_CELL} more`));
  const isUnusual = row.variants.length > 1 && row.variantOf.get(profile) !== row.usual;
  const attributes = { "data-profile": profile.name, "data-row": row.id, class: isUnusual ? "unusual" : "" };
  return el("td", attributes, el("button", {}, lines));
}

function drawProfile(profile, shownRows) {
  const [worst] = profile.findings;
  const findings = worst && el("small", { class: worst.severity }, plural(profile.findings.length, "finding"));
  const name = el("button", { "data-profile": profile.name }, profile.name);
  const head = el("th", { scope: "row", title: profile.path }, name, findings);
  const failed = el("td", { colspan: shownRows.length || 1, class: "error", "data-profile": profile.name }, "not audited");
  return el("tr", {}, head, profile.title ? shownRows.map((row) => drawCell(row, profile)) : failed);
}

// A word that is part of some profile's name or path chooses profiles. Any other chooses rows.
function drawMatrix() {
  const words = byId("search").value.toLowerCase().split(/\s+/).filter(Boolean);
  const names = (profile, word) => `${profile.name} ${profile.path}`.toLowerCase().includes(word);
  const ofProfiles = words.filter((word) => profiles.some((profile) => names(profile, word)));
  const ofRows = words.filter((word) => !ofProfiles.includes(word));
  const chosen = profiles.filter((profile) => ofProfiles.every((word) => names(profile, word)));
  const withAlike = byId("alike").checked || ofRows.length > 0;
  const shownRows = rows.filter((row) =>
    (withAlike || row.variants.length > 1) && ofRows.every((word) => row.words.includes(word)));
  const heads = shownRows.map(({ id, variants }) => el("th", { scope: "col" }, id,
    el("small", { class: "faint" }, variants.length > 1 ? plural(variants.length, "variant") : "alike")));
  const head = el("thead", {}, el("tr", {}, el("th", { scope: "col" }, "Profile"), heads));
  const body = el("tbody", {}, chosen.slice(0, shownProfiles).map((profile) => drawProfile(profile, shownRows)));
  let foot = "A tinted cell differs from what most profiles have. Choose a cell to see who set each value.";
  if (!shownRows.length) foot = "No row differs from one profile to another.";
  if (words.length && !(chosen.length && (shownRows.length || !ofRows.length))) foot = "Nothing matches the search.";
  const left = chosen.length - shownProfiles;
  const more = left > 0 && el("article", {}, el("button", { id: "more" }, `Show more: ${plural(left, "profile")} left`));
  byId("matrix").replaceChildren(el("table", {}, head, body));
  fill(byId("matrix"), {}, [more, el("article", { class: "faint" }, foot)]);
  markPicked();
}

function card(found) {
  const title = [tag(found.severity), " ", el("strong", {}, found.code)];
  return el("article", {}, el("p", {}, title, " ", found.message), el("p", {}, whence(found)),
    el("p", {}, faint("in "), some(found.profiles)), faint(found.hint));
}

function drawFindings() {
  const words = byId("search").value.toLowerCase().split(/\s+/);
  const matches = (found) => words.every((word) => Object.values(found).join(" ").toLowerCase().includes(word));
  const cards = data.findings.filter(matches).map(card);
  const none = data.findings.length ? "Nothing matches the search." : "No findings.";
  byId("findings").replaceChildren(...(cards.length ? cards : [el("article", {}, none)]));
}

const spelt = (fact) => el("code", {}, `${fact.name} = ${fact.value}`);

function inFull(fact) {
  return el("div", { class: "fact" }, spelt(fact), el("div", {}, whence(fact)));
}

function detailOf(profile, row) {
  if (!row) return part("Findings", profile.findings.map(card));
  const cell = profile.cells.get(row.id), own = row.variantOf.get(profile);
  const told = cell && row.variants.length > 1 ? telling(row, cell) : [];
  const others = row.variants.filter((variant) => variant !== own).map((variant) =>
    el("div", { class: "fact" }, el("p", {}, some(variant.profiles.map((other) => other.name))),
      variant.cell ? telling(row, variant.cell).map((fact) => el("p", {}, spelt(fact))) : faint("absent")));
  return [
    ...(cell ? [] : [el("p", {}, "This profile has no such row.")]),
    ...part("What differs", told.map(inFull)),
    ...part("In other profiles", others),
    ...part("The rest of the row", [...(cell?.values() ?? [])].filter((fact) => !told.includes(fact)).map(inFull)),
  ];
}

// The address holds the choice, so that a reload or a link keeps it.
function picked() {
  const address = new URLSearchParams(location.hash.slice(1));
  const profile = profiles.find((each) => each.name === address.get("profile"));
  return [profile, profile?.title ? rows.find((row) => row.id === address.get("row")) : undefined];
}

function markPicked() {
  const [profile, row] = picked();
  for (const cell of document.querySelectorAll("td[data-row]")) {
    cell.classList.toggle("picked", cell.dataset.profile === profile?.name && cell.dataset.row === row?.id);
  }
}

function drawDetail() {
  const [profile, row] = picked();
  byId("detail").hidden = !profile;
  markPicked();
  if (!profile) return;
  const title = row ? `${row.id} in ${profile.name}` : profile.name;
  byId("detail").replaceChildren(
    el("h2", {}, title, el("button", { "data-profile": "" }, "Close")),
    el("p", { class: "faint" }, `${profile.path}, ${profile.title ?? "not audited"}`),
    ...detailOf(profile, row),
  );
  document.querySelector("td.picked")?.scrollIntoView({ block: "nearest", inline: "nearest" });
}

document.addEventListener("click", ({ target }) => {
  const chosen = target.closest("[data-profile]");
  if (chosen) location.hash = new URLSearchParams({ ...chosen.dataset });
  if (target.id === "more") {
    shownProfiles += PROFILES_AT_ONCE;
    drawMatrix();
  }
});
const views = [...document.querySelectorAll("nav button")];
function showView(chosen) {
  for (const view of views) {
    view.setAttribute("aria-pressed", view === chosen);
    byId(view.dataset.view).hidden = view !== chosen;
  }
}
for (const view of views) view.addEventListener("click", () => showView(view));
byId("alike").addEventListener("change", drawMatrix);
byId("search").addEventListener("input", drawMatrix);
byId("search").addEventListener("input", drawFindings);
window.addEventListener("hashchange", drawDetail);

const unlike = rows.filter((row) => row.variants.length > 1).length;
byId("counts").textContent = [
  `${unlike} of ${plural(rows.length, "row")} ${unlike === 1 ? "differs" : "differ"}`,
  plural(data.findings.length, "finding"),
].join(" \u00b7 ");
drawMatrix();
drawFindings();
drawDetail();
