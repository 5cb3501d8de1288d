const rows = new Map(data.rows.map((row) => [row.id, row]));
const searchable = []; // [element, its lower-case text]
const pickable = []; // [element, the ids of the rows that light it up]

const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const rowButton = (id) => el("button", { "data-row": id }, id);

function wordsOf(row) {
  const fields = row.fields.map((field) => `${field.name} ${field.value}`);
  const layers = row.edits.map((edit) => `${edit.layer} ${edit.place}`);
  const words = [row.id, row.plugin, row.state, ...row.access, ...row.tools, ...fields, ...layers];
  return words.join(" ").toLowerCase();
}

function track(node, row) {
  searchable.push([node, wordsOf(row)]);
  pickable.push([node, [row.id]]);
  return node;
}

function drawMap() {
  const layers = [...new Set(data.layers)];
  const line = (row) => {
    const cells = layers.map((layer) => {
      const edits = row.edits.filter((edit) => edit.layer === layer);
      const ops = [...new Set(edits.map((edit) => edit.op))].join(", ");
      const mark = layer === row.introduced.layer ? "\u25cf" : "\u25cb";
      const title = edits.map((edit) => edit.place).join(", ");
      return el("td", { class: kind(layer), title }, ops && `${mark} ${ops}`);
    });
    const off = ["disabled", "removed"].includes(row.state);
    const name = el("td", {}, row.parent && faint(`${row.parent} \u203a `), rowButton(row.id));
    const access = el("td", { class: "warning" }, row.access.join(", "));
    const plugin = el("td", {}, el("code", {}, row.plugin));
    const attributes = { "data-row": row.id, class: off ? "off" : "" };
    return track(el("tr", attributes, name, plugin, cells, access), row);
  };
  const heads = ["Row", "Plugin", ...layers, "Access"].map((name) =>
    el("th", { scope: "col", class: layers.includes(name) ? kind(name) : "" }, name));
  const body = el("tbody", {}, data.rows.map(line));
  byId("map").append(el("table", {}, el("thead", {}, el("tr", {}, heads)), body));
}

// Each row stands one column to the right of the last of its providers.
function drawGraph() {
  const [width, height, across, down] = [132, 24, 172, 32];
  const depth = new Map(data.edges.flatMap((edge) => [[edge.from, 0], [edge.to, 0]]));
  for (let moved = true, round = 0; moved && round < depth.size; round++) {
    moved = false;
    for (const { from, to } of data.edges) {
      if (depth.get(from) <= depth.get(to)) moved = depth.set(from, depth.get(to) + 1);
    }
  }
  const filled = [], spots = new Map();
  const depths = [...new Set(depth.values())].sort((a, b) => a - b); // A cycle leaves gaps in them.
  for (const [id, deep] of depth) {
    const column = depths.indexOf(deep);
    filled[column] = (filled[column] ?? 0) + 1;
    spots.set(id, [2 + column * across, 2 + (filled[column] - 1) * down * 1.5]);
  }
  const curves = data.edges.map(({ from, to, service }) => {
    const [[x1, y1], [x2, y2]] = [spots.get(to), spots.get(from)];
    const [a, b, start] = [y1 + height / 2, y2 + height / 2, x1 + width];
    const d = `M${start} ${a}C${start + 30} ${a} ${x2 - 30} ${b} ${x2} ${b}`;
    const curve = svg("path", { d }, svg("title", {}, `${from} takes ${service} from ${to}`));
    pickable.push([curve, [from, to]]);
    return curve;
  });
  const boxes = [...spots].map(([id, [x, y]]) => {
    const row = rows.get(id), label = id.length > 19 ? `${id.slice(0, 18)}\u2026` : id;
    const attributes = { "data-row": id, class: kind(row.introduced.layer), tabindex: 0, role: "button" };
    const box = svg("rect", { x, y, width, height, rx: 5 });
    return track(svg("g", attributes, box, svg("text", { x: x + 8, y: y + 16 }, label)), row);
  });
  const size = { width: filled.length * across, height: Math.max(0, ...filled) * down * 1.5 };
  const legend = data.edges.length
    ? "Providers stand to the left of the rows that need them. Choose a row to trace its bindings."
    : "No row is bound to another.";
  byId("graph").append(el("article", { class: "faint" }, legend), svg("svg", size, curves, boxes));
}

function drawFindings() {
  const cards = data.findings.map((found) => {
    const title = el("p", {}, el("strong", { class: found.severity }, found.code), " ", found.message);
    const card = el("article", {}, title, el("p", {}, whence(found)), faint(found.hint ?? ""));
    searchable.push([card, card.textContent.toLowerCase()]);
    return card;
  });
  fill(byId("findings"), {}, cards.length ? cards : [el("article", {}, "No findings.")]);
}

function fieldOf(field) {
  const last = field.history.at(-1);
  const steps = field.history.map((step) =>
    el("li", { class: step === last ? "" : "overridden" },
      el("code", {}, step.value), el("div", {}, `${step.op} by `, whence(step))));
  const layer = last && (last.op === "default" ? faint("default") : whence(last)[0]);
  const value = field.value.length > 60 ? `${field.value.slice(0, 59)}\u2026` : field.value;
  const summary = el("summary", {}, el("code", {}, `${field.name} = ${value}`), " ", layer);
  return el("details", {}, summary, el("ol", {}, steps));
}

function pick(id) {
  const row = rows.get(id);
  if (!row) return;
  for (const [node, ids] of pickable) node.classList.toggle("picked", ids.includes(id));
  const part = (title, items) => (items.length ? [el("h3", {}, title), ...items] : []);
  const bound = (end, other, word) => data.edges.filter((edge) => edge[end] === id)
    .map((edge) => el("p", {}, el("code", {}, edge.service), ` ${word} `, rowButton(edge[other])));
  byId("detail").replaceChildren(
    el("h2", {}, id),
    el("p", {}, el("code", {}, row.plugin), " ", faint(row.state)),
    ...part("History", row.edits.map((edit) => el("p", {}, `${edit.op} by `, whence(edit)))),
    ...part("Fields", row.fields.map(fieldOf)),
    ...part("Needs", bound("from", "to", "from")),
    ...part("Serves", bound("to", "from", "to")),
    ...part("Python dependencies", row.dependencies.map((text) => el("p", {}, el("code", {}, text)))),
    ...part("Tools", row.tools.map((name) => el("p", {}, el("code", {}, name)))),
    ...part("Bundle", row.bundle ? [el("p", {}, `${row.bundle} `, faint(data.bundles[row.bundle]))] : []),
  );
}

function pickFromAddress() {
  pick(new URLSearchParams(location.hash.slice(1)).get("row"));
  document.querySelector("tr.picked")?.scrollIntoView({ block: "nearest" });
}

document.addEventListener("click", ({ target }) => {
  pick(target.closest("[data-row]")?.dataset.row);
});
document.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && event.target.tagName === "g") pick(event.target.dataset.row);
});
byId("search").addEventListener("input", ({ target }) => {
  const wanted = target.value.toLowerCase().split(/\s+/);
  for (const [node, text] of searchable) {
    const matches = wanted.every((word) => text.includes(word));
    if (node instanceof SVGElement) node.classList.toggle("unmatched", !matches);
    else node.hidden = !matches;
  }
});
window.addEventListener("hashchange", pickFromAddress);

byId("counts").textContent = [
  plural(data.rows.length, "row"), plural(data.layers.length, "layer"), plural(data.findings.length, "finding"),
].join(" \u00b7 ");
byId("detail").append(faint("Choose a row, and then a field, to see who set it."));
drawMap();
drawGraph();
drawFindings();
pickFromAddress();
