// One entry of the trajectory in full. For a step, that is the request which the log rebuilds.

import { at, get } from "./api.js";
import { callBody } from "./calls.js";
import { fill, fold, h, pre } from "./dom.js";
import { count, dotted, duration, json, oneLine, short, textOf, when } from "./format.js";
import { rowLink, sessionLink } from "./routes.js";

const MESSAGES = 50;
const CHILD_START_MS = 2000;
const CHECKS = {
  true: ["good", "Matches the digest logged when it was sent"],
  false: ["bad", "Differs from what was sent"],
  null: ["", "Rebuilt from the log, which has no digest of it"],
};

export function detailOf(entry, row, log, about) {
  const { kind, event } = entry;
  const title = kind === "attempt" ? `Turn ${event.data.turn}, step ${event.data.step}` : row.label;
  const head = [h("h2", {}, title), h("p.muted", {}, `Event ${event.seq} · ${when(event.time)}`)];
  if (kind === "attempt") return [...head, ...attempt(entry, row, log, about)];
  const logged = fold("Logged event", () => pre(json(event)));
  if (kind === "tool") return [...head, ...callLinks(entry, log, about), ...callBody(entry), logged];
  const isCompaction = event.type === "compaction/start" && Boolean(event.data.request);
  return [...head, pre(entry.text ?? row.text), isCompaction && requestAt(event.seq, log, about), logged];
}

/** A node that shows what `build` makes of an answer, once that has come. */
function fetched(path, build, meanwhile) {
  const node = h("div", {}, meanwhile && h("p.muted", {}, meanwhile));
  get(path).then(
    (answer) => fill(node, build(answer)),
    (error) => fill(node, h("p.note", { "data-tone": "bad" }, error.message)),
  );
  return node;
}

function requestAt(seq, log, about) {
  const build = (answer) => explained(answer, seq, log, about);
  return fetched(at(log.id, `requests/${seq}`), build, "Rebuilding the request…");
}

/** The row that offered a call's tool, and the sessions of the subagents that the call started. */
function callLinks({ event, request, end, meta, job }, log, about) {
  const link = (id, title) => h("p", {}, h("a", { href: sessionLink(id) }, title));
  function toolRow({ origins, manifestDigest }) {
    const origin = origins.tools.find(({ name }) => name === event.data.name);
    return origin && originRow(origin, h("span.muted", {}, "Its row"), manifestDigest, about);
  }
  // A child is named only in the result of a call that waited for it. Others are told by time.
  const named = new Set(log.entries.map((entry) => entry.meta?.childId));
  const last = (end ?? Infinity) + (job?.startsWith("subagent") ? CHILD_START_MS : 0);
  const isMeanwhile = ({ id, createdAt }) => !named.has(id) && createdAt >= event.time && createdAt <= last;
  const children = ({ sessions }) =>
    sessions.filter(isMeanwhile).map(({ id, title }) => link(id, `Subagent started meanwhile: ${title}`));
  return [
    request !== undefined && fetched(at(log.id, `requests/${request}`), toolRow),
    meta?.childId ? link(meta.childId, "Subagent's session") : fetched(at(log.id, "subagents"), children),
  ];
}

function attempt(entry, row, log, about) {
  const { event, first, end, message } = entry;
  const request = requestAt(event.seq, log, about);
  const timing = dotted(
    first !== undefined && `First chunk after ${duration(first - event.time)}`,
    end !== undefined && `ended after ${duration(end - event.time)}`,
  );
  const reply = message ? messageFold(message) : entry.text !== "" && pre(entry.text);
  const summary = h("p", { "data-tone": row.tone }, row.text, h("br"), timing);
  return [summary, request, reply && h("h3", {}, "Reply"), reply];
}

function explained({ request, verified, manifestDigest, origins, sectionTexts }, seq, log, about) {
  const { config, system, tools, messages } = request;
  const [tone, check] = CHECKS[verified];
  const other = manifestDigest !== log.state.runningDigest;
  const section = (origin, index) => [
    originRow(origin, h("span.name", {}, origin.name), manifestDigest, about),
    sectionTexts && pre(sectionTexts[index]),
  ];
  const schemaOf = (name) => pre(json(tools.find((tool) => tool.name === name)));
  const toolOrigin = ({ name }) => origins.tools.find((origin) => origin.name === name) ?? { name };
  return [
    h(
      "p.check",
      {},
      h("span", { "data-tone": tone }, check),
      h("button", { onclick: () => save(`${log.id}-${seq}.json`, json(request)) }, "Save as JSON"),
    ),
    other && h("p.note", { "data-tone": "info" }, otherLock(manifestDigest)),
    h("h3", {}, "System text"),
    origins.sections.flatMap(section),
    !sectionTexts?.length && pre(system || "(none)"),
    h("h3", {}, `Tools (${tools.length})`),
    tools.map((tool) => {
      const schema = fold(h("span.name", {}, tool.name), () => schemaOf(tool.name));
      return originRow(toolOrigin(tool), schema, manifestDigest, about);
    }),
    h("h3", {}, `Messages (${count(messages.length)})`),
    messageList(messages),
    fold("Model settings", () => pre(json(config))),
  ].flat();
}

const otherLock = (digest) =>
  `This ran under the lock ${short(digest)}, and another runs now. Rows open as they were then.`;

function originRow({ row, plugin, layer, file, changedBy = [] }, subject, digest, about) {
  const name = about.inventory ? h("a", { href: rowLink(row, digest), title: plugin }, row) : row;
  const from = layer ? [" from ", h("span.layer", { title: file }, layer)] : [];
  const changes = changedBy.flatMap((by) => [", changed by ", h("span.layer", {}, by)]);
  return h("div.origin", {}, subject, row && h("span.from", {}, name, from, changes));
}

function messageList(messages) {
  const earlier = h("button.more", { onclick: extend }, "Show earlier messages");
  const node = h("div", {}, earlier);
  let start = messages.length;
  function extend() {
    earlier.after(...messages.slice(Math.max(0, start - MESSAGES), start).map(messageFold));
    earlier.hidden = (start -= MESSAGES) <= 0;
  }
  extend();
  return node;
}

function messageFold(message) {
  const { kind, plugin } = message.source;
  const calls = message.content.filter((block) => block.type === "tool-call");
  const text = textOf(message.content) || calls.map((call) => `${call.name}(…)`).join(" ");
  const summary = [h("span.name", {}, plugin ?? kind), h("span.gist", {}, oneLine(text))];
  return fold(summary, () => pre(json(message)));
}

function save(name, text) {
  const href = URL.createObjectURL(new Blob([text], { type: "application/json" }));
  h("a", { href, download: name }).click();
  URL.revokeObjectURL(href);
}
