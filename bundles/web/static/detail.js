// One entry of the trajectory in full. For a step, that is the request which the log rebuilds.

import { at, get } from "./api.js";
import { callBody } from "./calls.js";
import { fill, fold, h, pre } from "./dom.js";
import { count, dotted, duration, json, oneLine, short, textOf, when } from "./format.js";
import { rowLink } from "./routes.js";

const MESSAGES = 50;

export function detailOf(entry, row, log, about) {
  const { kind, event } = entry;
  const title = kind === "attempt" ? `Turn ${event.data.turn}, step ${event.data.step}` : row.label;
  const head = [h("h2", {}, title), h("p.muted", {}, `Event ${event.seq} · ${when(event.time)}`)];
  if (kind === "attempt") return [...head, ...attempt(entry, row, log, about)];
  const body = kind === "tool" ? callBody(entry) : [pre(entry.text ?? row.text)];
  return [...head, ...body, fold("Logged event", () => pre(json(event)))];
}

function attempt(entry, row, log, about) {
  const { event, first, end, message } = entry;
  const request = h("div", {}, h("p.muted", {}, "Rebuilding the request…"));
  get(at(log.id, `requests/${event.seq}`)).then(
    (answer) => fill(request, explained(answer, `${log.id}-${event.seq}.json`, about)),
    (error) => fill(request, h("p.note", { "data-tone": "bad" }, error.message)),
  );
  const timing = dotted(
    first !== undefined && `First chunk after ${duration(first - event.time)}`,
    end !== undefined && `ended after ${duration(end - event.time)}`,
  );
  const reply = message ? messageFold(message) : entry.text !== "" && pre(entry.text);
  const summary = h("p", { "data-tone": row.tone }, row.text, h("br"), timing);
  return [summary, request, reply && h("h3", {}, "Reply"), reply];
}

function explained({ request, verified, manifestDigest, origins }, fileName, about) {
  const { config, system, tools, messages } = request;
  const check = verified
    ? "Matches the digest logged when it was sent"
    : "Differs from what was sent";
  const other = manifestDigest !== about.manifestDigest;
  const schemaOf = (name) => pre(json(tools.find((tool) => tool.name === name)));
  const toolOrigin = ({ name }) => origins.tools.find((origin) => origin.name === name) ?? { name };
  return [
    h(
      "p.check",
      {},
      h("span", { "data-tone": verified ? "good" : "bad" }, check),
      h("button", { onclick: () => save(fileName, json(request)) }, "Save as JSON"),
    ),
    other && h("p.note", { "data-tone": "info" }, otherLock(manifestDigest)),
    h("h3", {}, "System text"),
    origins.sections.map((origin) => originRow(origin, h("span.name", {}, origin.name), about)),
    pre(system || "(none)"),
    h("h3", {}, `Tools (${tools.length})`),
    tools.map((tool) => {
      const schema = fold(h("span.name", {}, tool.name), () => schemaOf(tool.name));
      return originRow(toolOrigin(tool), schema, about);
    }),
    h("h3", {}, `Messages (${count(messages.length)})`),
    messageList(messages),
    fold("Model settings", () => pre(json(config))),
  ].flat();
}

const otherLock = (digest) =>
  `This step ran under the lock ${short(digest)}, which these layers come from. ` +
  "The inventory shows the lock that runs now.";

function originRow({ row, plugin, layer, file, changedBy = [] }, subject, about) {
  const name = about.inventory ? h("a", { href: rowLink(row), title: plugin }, row) : row;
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
