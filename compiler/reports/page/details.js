// One finding, row, rule, change or line in full.

const AROUND_LINE = 30, NEIGHBOURS = 24;

const heading = (...title) => el("h2", {}, el("span", {}, title), el("a", { href: href({}) }, "Close"));
const para = (...parts) => el("p", {}, parts);
const rowLink = (id) => el("a", { href: href({ row: id }) }, id);
const rowItems = (ids) => ids.map((id) => state.rows.get(id)).filter(Boolean).map(rowItem);

function pairs(entries) {
  const given = Object.entries(entries).filter(([, value]) => value?.length);
  return el("dl", { class: "pair" }, given.map(([name, value]) => [el("dt", {}, name), el("dd", {}, value)]));
}

function place(at) {
  const hasLine = at[1] in fileOf(at).lines;
  const name = hasLine ? el("a", { href: href({ at: at.join(":") }) }, placeText(at)) : faint(placeText(at));
  return el("span", { class: "place" }, layerTag(fileOf(at).layer), " ", name);
}

// The page holds only the lines near those that it cites, so there may be gaps.
function excerpt(at, above, below = above) {
  const { lines } = fileOf(at), shown = [];
  const line = (number, text, tone) => el("div", { class: tone }, el("span", {}, number), el("span", {}, text));
  if (!(at[1] in lines)) return null;
  let last = null;
  for (let number = at[1] - above; number <= at[1] + below; number++) {
    if (!(number in lines)) continue;
    if (last !== null && number > last + 1) shown.push(line("\u22ee", "", ""));
    shown.push(line(String(number), lines[number], number === at[1] ? "cited" : ""));
    last = number;
  }
  return el("div", { class: "lines" }, shown);
}

const step = (label, at, ...around) =>
  el("div", { class: "step" }, label && `${label} `, place(at), excerpt(at, ...around));

// How many of the next two lines are indented under a line. The page holds no more.
function linesUnder(at) {
  const depth = (number) => fileOf(at).lines[number]?.search(/\S/) ?? -1;
  let count = 0;
  while (count < 2 && depth(at[1] + count + 1) > depth(at[1])) count++;
  return count;
}

function findingDetail(found) {
  const { accepted } = found;
  return [
    heading(tag(severityOf(found)), " ", found.code),
    para(found.message),
    pairs({
      "What to do": !accepted && found.hint, "Accepted by": accepted?.layer, Because: accepted?.reason, Until: accepted?.until,
    }),
    part("Where", found.at ? [step("", found.at, 2)] : []),
    part("Related places", found.related.map((other) => step(`${other.message}:`, other.at, 1))),
    part("Row", rowItems([found.row])),
    part("Rule", found.rules.map((number) => ruleItem(state.rules[number]))),
  ];
}

function fieldDetail(field) {
  const last = field.history.at(-1);
  const steps = field.history.map((each) => el("li", { class: each === last ? "" : "overridden" },
    code(each.value), el("div", {}, `${each.op} by `, place(each.at))));
  const by = last && (last.op === "default" ? faint("default") : layerTag(fileOf(last.at).layer));
  const summary = el("summary", {}, code(`${field.name} = ${cut(field.value, 60)}`), " ", by);
  return el("details", { class: "field" }, summary, el("ol", {}, steps));
}

function neighbours(bound) {
  const nodes = bound.map(({ id, service }) => el("a", { class: "node", href: href({ row: id }) }, id, small(service)));
  const rest = nodes.splice(NEIGHBOURS);
  const more = rest.length > 0 && el("button", { class: "node" }, `and ${rest.length} more`);
  if (more) more.addEventListener("click", () => (more.replaceWith(...rest), rest[0].focus()));
  return el("div", {}, nodes, more);
}

// The rows that depend on one only by way of others.
function furtherOn(row) {
  const direct = new Set([row.id, ...row.serves.map(({ id }) => id)]), reached = new Set(direct);
  for (const id of reached) for (const next of state.rows.get(id).serves) reached.add(next.id);
  return [...reached].filter((id) => !direct.has(id));
}

function neighbourhood(row) {
  if (!row.needs.length && !row.serves.length) return [];
  const further = furtherOn(row);
  return [
    el("div", { class: "around" },
      row.needs.length > 0 && [neighbours(row.needs), small("\u2191 needs")],
      el("b", { class: "node" }, row.id),
      row.serves.length > 0 && [small("\u2193 serves"), neighbours(row.serves)]),
    further.length > 0 && el("details", {}, el("summary", {}, `Through those, it reaches ${plural(further.length, "more row")}`),
      further.map((id, index) => [index > 0 && ", ", rowLink(id)])),
  ];
}

function rowDetail(row) {
  const { cause } = row, children = [...state.rows.values()].filter((other) => other.parent === row.id);
  const group = cause && cause.row !== row.id && [" with its group ", rowLink(cause.row)];
  const tool = ({ name, recorded }) => para(code(name), recorded !== null && faint(` recorded: ${recorded}`));
  return [
    heading(row.id),
    pairs({
      Plugin: [code(row.plugin), row.guard && [" ", tag("guard", "bundle")]],
      State: [row.state, group, cause && [", by ", place(cause.at)]],
      Group: row.parent && [rowLink(row.parent)],
      Access: row.access,
      Bundle: row.bundle,
      Requires: row.dependencies.join(", "),
    }),
    part("Changes", changes.filter((change) => change.row === row.id).map(changeItem)),
    part("Findings", row.findings.map(findingItem)),
    part("Rules", state.rules.filter((rule) => rule.rows.includes(row.id)).map(ruleItem)),
    part("Who touched it", row.edits.map((edit) => step(`${edit.op} by`, edit.at, 0, linesUnder(edit.at)))),
    part("Fields", row.fields.map(fieldDetail)),
    part("Bindings", neighbourhood(row)),
    part("Tools", row.tools.map(tool)),
    part("Rows in this group", children.map(rowItem)),
  ];
}

function ruleDetail(rule) {
  return [
    heading(`Rule: ${rule.kind}`),
    para(code(rule.text)),
    part("Where", [step("", rule.at, 2)]),
    part("Broken by", breachesOf(rule).map(findingItem)),
    part("Rows that it bears on", rowItems(rule.rows)),
  ];
}

function lineDetail(at) {
  const isHere = (other) => samePlace(at, other);
  const writes = (row) => [...row.edits, ...row.fields.flatMap((field) => field.history)].some((each) => isHere(each.at));
  return [
    heading(placeText(at)),
    para(layerTag(fileOf(at).layer)),
    part("Findings on this line", state.findings.filter((found) => placesOf(found).some(isHere)).map(findingItem)),
    part("Rules on this line", state.rules.filter((rule) => isHere(rule.at)).map(ruleItem)),
    part("Rows that it writes", [...state.rows.values()].filter(writes).map(rowItem)),
    part("Source", [excerpt(at, 6, AROUND_LINE)]),
  ];
}

function changeDetail(change) {
  const tones = { "+": "added", "-": "removed", "@": "faint" };
  const line = (text) => el("div", { class: tones[text[0]] ?? "" },
    el("span", {}, text[0] === "@" ? "" : text[0]), el("span", {}, text[0] === "@" ? text : text.slice(1)));
  const texts = change.texts.map(({ name, lines, left_out: leftOut }) =>
    part(name, [lines.length > 0 && el("div", { class: "lines diff" }, lines.map(line)), leftOut && para(faint(leftOut))]));
  const inState = (name) => states[name].rows.has(change.row) &&
    [el("a", { href: href({ state: name, row: change.row }) }, change.row)];
  return [
    heading(`${change.kind} ${change.subject}`),
    para(change.summary),
    pairs({ "Row before": inState("before"), "Row after": inState("after"), By: change.place }),
    state === states.after && change.at && excerpt(change.at, 2),
    texts,
  ];
}

// What the address chooses, or nothing.
function chosenDetail() {
  const at = address.at?.split(":").map(Number);
  if (at && state.files[at[0]]) return lineDetail(at);
  if (state.findings[address.finding]) return findingDetail(state.findings[address.finding]);
  if (state.rules[address.rule]) return ruleDetail(state.rules[address.rule]);
  if (changes[address.change]) return changeDetail(changes[address.change]);
  if (state.rows.has(address.row)) return rowDetail(state.rows.get(address.row));
  return address.row ? [heading(address.row), para(`${state.title} has no such row.`)] : null;
}
