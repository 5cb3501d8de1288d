// Folds a session's events into the entries that the chat and the trajectory both draw.

import { oneLine, textOf, tokensIn } from "./format.js";
import { noteOf } from "./notes.js";

/**
 * An entry has a `kind` (turn, message, attempt, tool, note or end), the `event` that began it, its
 * `turn`, and a `version` that rises when it changes. One that lasts gets an `end` time.
 * A tool's entry has the `subject` of its call's title.
 */
export class Log {
  entries = [];
  length = 0;
  state = null;
  title = "";
  model = "";
  permission = "";
  used = { input: 0, output: 0 };
  questions = new Map();
  inbox = { "next-step": [], "next-turn": [] };
  turn = null;
  lastEnd = null;
  #attempt = null;
  #compaction = null;
  #calls = new Map();

  constructor(id) {
    this.id = id;
  }

  /** Whether all that the session held when the stream opened has arrived. */
  get loaded() {
    return this.state !== null && this.length >= this.state.length;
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
      case "tool/code-dispatch-start":
        this.#calls.set(data.subCallId ?? data.callId, this.#add("tool", event, { subject }));
        return;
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
        // What waited in the session that this one was forked from stays with that session.
        if (event.seq < (this.state.header.seedLength ?? 0)) return;
        this.inbox[data.target].splice(data.start, data.removedCount ?? 0, ...data.inserted);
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

  #endTurn(event) {
    this.lastEnd = this.#add("end", event);
    change(this.turn, { end: event.time, span: Math.max(1, event.time - this.turn.event.time) });
    this.turn = null;
    this.questions.clear();
  }

  #message(event, { content, source }) {
    const entry = this.#add("message", event, { text: textOf(content) });
    if (source.kind === "user" || source.plugin === "subagent")
      this.title ||= oneLine(entry.text, 80);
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
