// The conversation as people read it. History that compaction hid from the model stays here.

import { callBody, stateOf } from "./calls.js";
import { fold, h, pre, say } from "./dom.js";
import { Feed } from "./feed.js";
import { dotted, duration, oneLine, visible } from "./format.js";
import { Prose } from "./markdown.js";
import { endingOf } from "./notes.js";
import { sessionLink } from "./routes.js";

export function chat(log, fork) {
  const views = { message, attempt, tool, note, end: (entry) => end(entry, log.id, fork) };
  const feed = new Feed(log.entries, "Conversation", (entry) => views[entry.kind]?.(entry));
  feed.node.classList.add("chat");
  return feed;
}

function message({ text, event, unsent }) {
  const { kind, plugin } = event.data.source;
  const mark = unsent && h("span.facts", {}, "Not sent to the model");
  if (kind === "user") return { node: h("div.said", {}, pre(text), mark) };
  if (plugin === "facts") return null;
  const summary = [h("span.name", {}, plugin ?? kind), h("span.gist", {}, oneLine(text))];
  return {
    node: h(
      "div.aside",
      {},
      fold(summary, () => pre(text)),
    ),
  };
}

function attempt(entry) {
  const prose = new Prose();
  const latest = h("span.gist");
  const thought = fold([h("span", {}, "Reasoning"), latest], () => pre(entry.reasoning));
  const aside = h("div.aside", {}, thought);
  const node = h("div.reply", {}, aside, prose.node);
  function update() {
    // A failed attempt is no part of the conversation. The trajectory keeps it.
    node.hidden = Boolean(entry.failure) || !(entry.text || entry.reasoning);
    aside.hidden = !entry.reasoning;
    const thinking = entry.end === undefined && !entry.text;
    say(latest, oneLine(thinking ? entry.reasoning.slice(-80) : entry.reasoning));
    if (thought.open && (thinking || entry.end !== undefined)) thought.refresh();
    return prose.draw(entry.text);
  }
  return { node, update };
}

function tool(entry) {
  const { name, subCallId } = entry.event.data;
  const state = h("span.state");
  const summary = [h("span.name", {}, name), h("span.gist", {}, visible(entry.subject)), state];
  const card = fold(summary, () => callBody(entry));
  function update() {
    const { outcome, took, tone } = stateOf(entry);
    say(state, dotted(outcome, took));
    state.dataset.tone = tone;
    card.refresh();
  }
  return { node: h(subCallId ? "div.call.inner" : "div.call", {}, card), update };
}

function note(entry) {
  if (!entry.chat) return null;
  const node = h("p.note");
  function update() {
    say(node, `${entry.label}: ${entry.text}`);
    node.dataset.tone = entry.tone;
  }
  return { node, update };
}

function end({ event, turn }, id, fork) {
  const { text, tone } = endingOf(event.data.reason);
  const footer = h(
    "div.footer",
    {},
    h("span", {}, `Turn ${event.data.turn} · ${duration(event.time - turn.event.time)}`),
    h("a", { href: sessionLink(id, "trajectory", turn.event.seq) }, "Trace"),
    h("button.plain", { onclick: (click) => fork(click, event.seq) }, "Fork from here"),
  );
  return {
    node: h("div.ending", {}, tone !== "" && h("p.note", { "data-tone": tone }, text), footer),
  };
}
