// Folds a session's events into the entries that the chat and the trajectory both draw.

import { oneLine, textOf, tokensIn } from "./format.js";
import { noteOf } from "./notes.js";

/**
 * An entry has a `kind` (turn, message, attempt, tool, note or end), the `event` that began it, its
 * `turn`, and a `version` that rises when it changes. One that lasts gets an `end` time.
 * A tool's entry has the `subject` of its call's title, and the seq of the `request` behind it.
 */
export class Log {
  entries = [];
  length = 0;
  state = null;
  loaded = false; // Whether all that the session held when the stream opened has arrived.
  title = "";
  model = "";
  permission = "";
  used = { input: 0, output: 0 };
  questions = new Map();
  inbox = { "next-step": [], "next-turn": [] };
  held = [];
  turn = null;
  lastEnd = null;
  #seedInbox = structuredClone(this.inbox);
  #attempt = null;
  #compaction = null;
  #calls = new Map();
  #claimed = new Map(); // Typed messages that a turn took, and that no step has logged yet.

  constructor(id) {
    this.id = id;
  }

  /** Whether it is a subagent's, which its parent drives and this page can only watch. */
  get isWatched() {
    return this.state.header.origin === "subagent" && !this.state.driven;
  }

  /** Whether an event happened here, and not in the session that this one was forked from. */
  owns(event) {
    return event.seq >= (this.state.header.seedLength ?? 0);
  }

  get running() {
    return this.turn !== null && this.state.live;
  }

  take({ state, events = [], subjects = {} }) {
    this.state = state ?? this.state;
    for (const event of events) {
      this.length = event.seq + 1;
      this.#fold(event, event.data, subjects[event.seq]);
      // Doubling spares the trajectory from scaling its bars again at every event.
      const { turn } = this;
      if (turn && event.time - turn.event.time > turn.span) {
        turn.span = 2 * (event.time - turn.event.time);
      }
    }
    this.loaded ||= this.length >= this.state.length;
  }

  #fold(event, data, subject) {
    switch (event.type) {
      case "assistant/chunk":
        return this.#chunk(event, data.chunk);
      case "turn/start":
        this.turn = this.#add("turn", event, { span: 1 });
        return;
      case "turn/end":
        return this.#endTurn(event);
      case "user/message":
        return this.#message(event, data);
      case "request/sent":
        this.#attempt = this.#add("attempt", event, { model: this.model, text: "", reasoning: "" });
        return;
      case "assistant/message":
        return this.#reply(event, data);
      case "step/end":
        if (this.#attempt) change(this.#attempt, { end: this.#attempt.end ?? event.time });
        this.#attempt = null;
        return;
      case "tool/call":
      case "tool/code-dispatch-start": {
        const entry = this.#add("tool", event, { subject, request: this.#attempt?.event.seq });
        this.#calls.set(data.subCallId ?? data.callId, entry);
        return;
      }
      case "tool/code-dispatch":
        return this.#result(event, data.subCallId, data.content, data.isError);
      case "tool/result": {
        const [block] = data.message.content;
        if (event.surfaceOp !== "append") return; // A pruned copy, which has its own note.
        if (this.#calls.has(block.toolCallId)) {
          this.#result(event, block.toolCallId, block.content, block.isError);
        }
        break;
      }
      case "job/started":
        change(this.#calls.get(data.callId), { job: data.id });
        break;
      case "approval/asked":
        this.questions.set(data.id, event);
        return change(this.#calls.get(data.callId), { approval: "waiting" });
      case "approval/decided": {
        const asked = this.questions.get(data.id);
        this.questions.delete(data.id);
        const decided = { approval: data.outcome, waited: event.time - asked?.time };
        return change(this.#calls.get(asked?.data.callId), decided);
      }
      case "agent/inbox/spliced":
        return this.#splice(event, data);
      case "web/held":
        if (this.owns(event)) this.held = data.lines;
        return;
      case "compaction/start":
        this.#compaction = this.#add("note", event, noteOf(event));
        return;
      case "compaction/summary":
      case "compaction/end":
        return change(this.#compaction, { ...noteOf(event), end: event.time });
      case "request/context":
        this.model = data.model;
        return;
      case "session/title":
        this.title = data.title;
        return;
      case "permission/preset":
        this.permission = data.preset;
    }
    const note = noteOf(event);
    if (note) this.#add("note", event, note);
  }

  #add(kind, event, fields = {}) {
    const entry = { kind, event, turn: this.turn, version: 0, ...fields };
    this.entries.push(entry);
    return entry;
  }

  #splice(event, { target, start, removedCount = 0, inserted, outcome }) {
    // What waited in the session that this one was forked from stays with that session.
    const queues = this.owns(event) ? this.inbox : this.#seedInbox;
    const removed = queues[target].splice(start, removedCount, ...inserted);
    for (const data of outcome ? [] : removed) {
      if (data.source.kind === "user") this.#claimed.set(data.id, { ...event, data });
    }
  }

  #endTurn(event) {
    // The turn ended before the model saw these, as when a command fails.
    for (const typed of this.#claimed.values()) this.#message(typed, typed.data).unsent = true;
    this.lastEnd = this.#add("end", event);
    change(this.turn, { end: event.time, span: Math.max(1, event.time - this.turn.event.time) });
    this.turn = null;
    this.questions.clear();
  }

  #message(event, { id, content, source }) {
    this.#claimed.delete(id);
    const entry = this.#add("message", event, { text: textOf(content) });
    if (source.kind === "user" || source.plugin === "subagent")
      this.title ||= oneLine(entry.text, 80);
    return entry;
  }

  #chunk(event, chunk) {
    const attempt = this.#attempt;
    if (!attempt) return;
    attempt.version++;
    attempt.first ??= event.time;
    if (chunk.type === "text-delta") attempt.text += chunk.text;
    else if (chunk.type === "reasoning-delta") attempt.reasoning += chunk.text;
    else if (chunk.type === "finish")
      change(attempt, { end: event.time, failure: chunk.reason.failure });
  }

  #reply(event, { message, usage, interrupted }) {
    const [text, reasoning] = [textOf(message.content), textOf(message.content, "reasoning")];
    const attempt = this.#attempt ?? this.#add("attempt", event, { model: this.model });
    change(attempt, { text, reasoning, usage, interrupted, end: event.time, message });
    this.used.input += tokensIn(usage ?? {});
    this.used.output += usage?.outputTokens ?? 0;
  }

  #result({ time, data }, id, content, failed) {
    const result = { end: time, result: textOf(content), meta: data.meta, error: data.error };
    change(this.#calls.get(id), { ...result, failed });
    this.#calls.delete(id);
  }
}

function change(entry, fields) {
  if (entry) Object.assign(entry, fields, { version: entry.version + 1 });
}
