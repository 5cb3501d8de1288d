// The lines that lead to a finding, a row, a rule or a change, and the views that list them.

const CHANGES = ["Security changes", "Changes to what the model reads", "Other changes"];

const code = (text) => el("code", {}, text);
const small = (...parts) => el("small", {}, parts);
const layerTag = (layer, text = layer) => tag(text, `layer ${kind(layer)}`);
const cite = (at) => (at ? `${fileOf(at).layer} \u00b7 ${placeText(at)}` : "");

function item(name, key, ...children) {
  const attributes = { class: `item ${name}`, href: href({ [name]: key }), [`data-${name}`]: key };
  return el("a", attributes, children);
}

function findingItem(found) {
  const where = small(found.code, found.at && ` \u00b7 ${cite(found.at)}`);
  const fresh = isNew(found) && [tag("new", "error"), " "];
  return item("finding", found.number, tag(severityOf(found)), el("span", {}, fresh, cut(found.message, 300), where));
}

function rowItem(row) {
  const done = new Map();
  for (const { op, at } of row.edits) {
    const { layer } = fileOf(at);
    done.set(layer, (done.get(layer) ?? new Set()).add(op));
  }
  const layers = [...done].map(([layer, ops]) => layerTag(layer, `${layer} ${[...ops].join(", ")}`));
  const marks = ["error", "warning"].map((severity) => {
    const count = row.findings.filter((found) => found.severity === severity).length;
    return count > 0 && tag(plural(count, severity), severity);
  });
  const name = el("span", {}, row.parent && faint(`${row.parent} \u203a `), el("b", {}, row.id));
  const isOff = ["disabled", "removed"].includes(row.state);
  const head = el("span", { class: isOff ? "tags off" : "tags" },
    name, row.state !== "enabled" && tag(row.state, "note"), marks);
  const about = small(row.plugin, row.access && ` \u00b7 access: ${row.access}`);
  return item("row", row.id, el("span", {}, head, about), el("span", { class: "tags" }, layers));
}

const breachesOf = (rule) => state.findings.filter((found) => found.rules.includes(rule.number));

function ruleItem(rule) {
  const standing = breachesOf(rule).length ? tag("broken", "error") : tag("in force", "accepted");
  return item("rule", rule.number, standing, el("span", {}, code(rule.text), small(cite(rule.at))));
}

function changeItem(change) {
  const tone = ["added", "removed"].includes(change.kind) ? change.kind : "bundle";
  const text = el("span", {}, el("b", {}, change.subject), " ", cut(change.summary, 200), small(change.place));
  return item("change", change.number, tag(change.kind, tone), text);
}

function wordsOfRow(row) {
  const fields = row.fields.map((field) => `${field.name} ${field.value}`);
  const places = row.edits.map((edit) => cite(edit.at));
  const tools = row.tools.map((tool) => tool.name);
  return [row.id, row.parent, row.plugin, row.state, row.access, tools, fields, places].join(" ");
}

function matching(things, wordsOf) {
  const wanted = (address.q ?? "").toLowerCase().split(/\s+/).filter(Boolean);
  if (!wanted.length) return things;
  return things.filter((thing) => {
    const words = wordsOf(thing).toLowerCase();
    return wanted.every((word) => words.includes(word));
  });
}

const matchingFindings = () => matching(state.findings, (found) =>
  [severityOf(found), found.code, found.message, found.row, cite(found.at)].join(" "));

// A titled list. `none` is said in its place if it is empty, except in a search.
function listed(title, things, draw, none) {
  if (things.length) return [el("h2", {}, `${title} `, faint(things.length.toLocaleString("en"))), things.map(draw)];
  return none && !address.q ? [el("h2", {}, title), el("p", {}, none)] : [];
}

function folded(title, things, draw, isOpened = false) {
  if (!things.length) return [];
  const summary = el("summary", {}, `${title} (${things.length.toLocaleString("en")})`);
  return el("details", { class: "fold", ...((address.q || isOpened) && { open: "" }) }, summary, things.map(draw));
}

function overview() {
  const findings = matchingFindings(), rows = matching([...state.rows.values()], wordsOfRow);
  const notes = findings.filter((found) => !isOpen(found) && !found.accepted);
  const changed = rows.filter((row) => row.changed);
  // What the profile's own layers did comes before what its bundles brought.
  const isOwn = (row) => row.edits.some(({ at }) => kind(fileOf(at).layer) !== "bundle");
  changed.sort((a, b) => isOwn(b) - isOwn(a));
  return [
    listed("Findings", findings.filter(isOpen), findingItem, "No error or warning."),
    folded("Accepted findings", findings.filter((found) => found.accepted), findingItem),
    folded("Not locked", notes.filter((found) => found.code === "UNLOCKED"), findingItem),
    folded("Notes", notes.filter((found) => found.code !== "UNLOCKED"), findingItem),
    listed("Rows that this profile adds or changes", changed, rowItem, "None."),
    folded("Rows that only built-in bundles touched", rows.filter((row) => !row.changed), rowItem, !changed.length),
  ];
}

function changesView() {
  const shown = matching(changes, (change) => [change.kind, change.subject, change.summary, change.place].join(" "));
  return [
    !changes.length && !address.q && el("p", {}, "The two states are the same."),
    listed("New findings", matchingFindings().filter((found) => isOpen(found) && isNew(found)), findingItem),
    CHANGES.map((title, rank) => listed(title, shown.filter((change) => change.rank === rank), changeItem)),
  ];
}

function policyView() {
  const rules = matching(state.rules, (rule) => `${rule.text} ${cite(rule.at)}`);
  return [
    listed("Rules", rules, ruleItem, "No policy binds this profile."),
    listed("Accepted findings", matchingFindings().filter((found) => found.accepted), findingItem),
  ];
}

function contentsView() {
  const tables = state.tables.map(({ title, head, rows }) => {
    const cell = (text, index) => el("td", { "data-label": head[index] }, text);
    const lines = matching(rows, (cells) => cells.join(" ")).map((cells) => el("tr", {}, cells.map(cell)));
    const heads = el("thead", {}, el("tr", {}, head.map((name) => el("th", { scope: "col" }, name))));
    return lines.length ? [el("h2", {}, title), el("table", {}, heads, el("tbody", {}, lines))] : [];
  });
  const unlocked = matchingFindings().filter((found) => found.code === "UNLOCKED");
  return [tables, listed("Not locked", unlocked, findingItem)];
}
