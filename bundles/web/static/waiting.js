// What waits above the composer: questions for the user, and messages for the agent.

import { at, post } from "./api.js";
import { argumentList } from "./calls.js";
import { fill, h, reporting } from "./dom.js";
import { oneLine, textOf, visible } from "./format.js";

const QUEUES = { "next-step": "Steering", "next-turn": "Queued" };

/** `answered` is called when a card is about to go, and the focus with it. */
export function waiting(log, answered) {
  const questions = h("div", { "aria-live": "assertive" });
  const queued = h("div");

  function card({ data }) {
    const answer = reporting(async (click, allow) => {
      if (click.detail > 1) return; // The end of a double click that answered the card before.
      await post(at(log.id, `approvals/${encodeURIComponent(data.id)}`), { allow });
      answered();
    });
    return h(
      "section.question",
      { "aria-label": "Approval" },
      h("h2", {}, "Allow ", h("code", {}, data.toolName), "?"),
      data.reason && h("p.muted", {}, visible(data.reason)),
      argumentList(data.arguments),
      h(
        "div.bar",
        {},
        h("button.primary", { onclick: (click) => answer(click, true) }, "Allow once"),
        h("button", { onclick: (click) => answer(click, false) }, "Reject"),
      ),
    );
  }

  function draw() {
    const asked = log.running ? [...log.questions.values()] : [];
    redraw(
      questions,
      asked.map((event) => event.seq),
      () => asked.map(card),
    );
    const lines = Object.entries(QUEUES).flatMap(([queue, label]) =>
      log.inbox[queue]
        .filter((message) => message.source.kind === "user")
        .map((message) => `${label}: ${oneLine(textOf(message.content))}`),
    );
    redraw(queued, lines, () => lines.map((line) => h("p.queued", {}, line)));
  }

  return { node: h("div.waiting", {}, queued, questions), draw };
}

function redraw(node, keys, build) {
  if (node.drawn !== keys.join("\n")) fill(node, build());
  node.drawn = keys.join("\n");
}
