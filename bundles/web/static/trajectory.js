// Everything that a session did, in order and on a time scale, beside the chosen entry in full.

import { stateOf } from "./calls.js";
import { detailOf } from "./detail.js";
import { fill, h, markCurrent, roving, say } from "./dom.js";
import { Feed } from "./feed.js";
import { dotted, duration, failure, oneLine, tokens, tokensIn, when, visible } from "./format.js";
import { endingOf } from "./notes.js";
import { sessionLink } from "./routes.js";

/** For each kind of entry, the `{label, text, state, tone}` of its row. */
const ROWS = {
  turn: ({ event }) => ({ label: `Turn ${event.data.turn}`, text: when(event.time) }),
  message({ event, text, unsent }) {
    const { kind, plugin } = event.data.source;
    if (kind === "user") return { label: unsent ? "Not sent" : "User", text: oneLine(text) };
    return { label: "Context", text: `${plugin ?? kind}: ${oneLine(text, 80)}` };
  },
  attempt(entry) {
    const { event, usage } = entry;
    const label = `Step ${event.data.step}`;
    if (entry.failure) return { label, text: failure(entry.failure), tone: "bad" };
    const used = usage && tokens(tokensIn(usage), usage.outputTokens);
    return { label, text: dotted(entry.model, used, entry.interrupted && "stopped") };
  },
  tool(entry) {
    const { name } = entry.event.data;
    const { outcome, took, tone } = stateOf(entry);
    return { label: name, text: dotted(outcome, visible(entry.subject)), state: took, tone };
  },
  note: (entry) => entry,
  end: ({ event }) => ({ label: "End", ...endingOf(event.data.reason) }),
};

export class Trajectory {
  #log;
  #about;
  #feed;
  #chosen;
  #shown;
  #reveal;
  #detail = h("section.detail", { "aria-label": "Details", tabindex: 0 });

  /** Starts at the entry that began at `seq`, or else at the latest request. */
  constructor(log, about, seq) {
    [this.#log, this.#about] = [log, about];
    const reveal = log.entries.findIndex((entry) => entry.event.seq === seq);
    const named = log.entries[reveal];
    const isRequest = (entry) => entry.kind === "attempt";
    const ofTurn =
      named?.kind === "turn" && log.entries.find((e) => e.turn === named && isRequest(e));
    this.#chosen = ofTurn || named || log.entries.findLast(isRequest);
    this.#reveal = reveal >= 0;
    const stamp = (entry) => `${entry.version} ${entry.turn?.span} ${entry === this.#chosen}`;
    this.#feed = new Feed(log.entries, "Trajectory", (entry) => this.#row(entry), {
      stamp,
      reveal,
    });
    roving(this.#feed.node, "button.row");
    fill(this.#detail, h("p.muted", {}, "Choose a row to see it in full."));
    this.node = h("div.trajectory", {}, this.#feed.node, this.#detail);
  }

  draw() {
    const more = this.#feed.draw();
    if (this.#reveal && !more) {
      this.#reveal = false;
      this.node.querySelector(".row[aria-current]")?.scrollIntoView({ block: "center" });
    }
    const chosen = this.#chosen;
    const stamp = `${chosen?.end} ${this.#log.state.runningDigest}`;
    if (chosen && (this.#shown?.entry !== chosen || this.#shown.stamp !== stamp)) {
      this.#shown = { entry: chosen, stamp };
      fill(this.#detail, detailOf(chosen, ROWS[chosen.kind](chosen), this.#log, this.#about));
      this.#detail.scrollTop = 0;
    }
    return more;
  }

  pin() {
    this.#feed.pin();
  }

  #choose(entry) {
    this.#chosen = entry;
    history.replaceState(null, "", sessionLink(this.#log.id, "trajectory", entry.event.seq));
    this.node.dispatchEvent(new Event("redraw", { bubbles: true }));
  }

  #row(entry) {
    const cells = ["label", "text", "state", "bar"].map((name) => h(`span.${name}`));
    const [label, text, state, bar] = cells;
    const attributes = {
      tabindex: -1,
      "data-kind": entry.kind,
      onclick: () => this.#choose(entry),
    };
    const node = h("button.row", attributes, label, text, h("span.track", {}, bar), state);
    node.classList.toggle("inner", Boolean(entry.event.data.subCallId));
    const update = () => {
      const row = ROWS[entry.kind](entry);
      const { turn, event, end } = entry;
      say(label, row.label);
      say(text, row.text);
      say(state, row.state ?? (end === undefined ? "" : duration(end - event.time)));
      node.dataset.tone = row.tone ?? "";
      markCurrent(node, entry === this.#chosen);
      bar.hidden = !turn || end === undefined;
      if (bar.hidden) return;
      const start = event.time + (entry.waited || 0);
      const share = (ms) => `${Math.min(100, Math.max(0, (100 * ms) / turn.span))}%`;
      bar.style.left = `min(${share(start - turn.event.time)}, 100% - 3px)`;
      bar.style.width = share(end - start);
    };
    return { node, update };
  }
}
