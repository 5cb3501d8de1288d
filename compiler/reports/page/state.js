// What the page knows, and the address, which holds all that the reader has chosen.

// An audit has one state. A diff also has the state `before`, and `changes`.
const states = { after: indexed(data.state), before: data.before && indexed(data.before) };
const changes = (data.changes ?? []).map((change, number) => ({ ...change, number }));
let address, state;

function indexed(given) {
  const unbound = { findings: [], needs: [], serves: [] };
  const rows = new Map(given.rows.map((row) => [row.id, { ...row, ...structuredClone(unbound) }]));
  const numbered = (list) => list.map((each, number) => ({ ...each, number }));
  const findings = numbered(given.findings);
  for (const found of findings) rows.get(found.row)?.findings.push(found);
  for (const { from, service, to } of given.edges) {
    rows.get(from)?.needs.push({ id: to, service });
    rows.get(to)?.serves.push({ id: from, service });
  }
  return { ...given, rows, findings, rules: numbered(given.rules) };
}

function readAddress() {
  address = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  state = (address.state === "before" && states.before) || states.after;
}

// The address of a choice, such as `{row: id}`, in the present view and state unless it names others.
function href(choice) {
  const wanted = { state: address.state, view: address.view, q: address.q, ...choice };
  const given = Object.entries(wanted).filter(([, value]) => value !== undefined && value !== "");
  return `#${new URLSearchParams(given)}`;
}

// A place is `[file, line]`, where `file` is an index. A lock alone has no lines.
const fileOf = (at) => state.files[at[0]];
const placeText = (at) => fileOf(at).name + (at[1] ? `:${at[1]}` : "");
const samePlace = (a, b) => Boolean(a?.[1]) && a[0] === b?.[0] && a[1] === b[1];
const placesOf = (found) => [found.at, ...found.related.map((other) => other.at)];
const severityOf = (found) => (found.accepted ? "accepted" : found.severity);
const isOpen = (found) => found.severity !== "note";

function isNew(found) {
  const isSame = (old) => old.code === found.code && old.message === found.message;
  return state === states.after && Boolean(states.before) && !states.before.findings.some(isSame);
}
