// What waits above the composer: questions for the user, lines for the agent, and running jobs.

import { at, post } from "./api.js";
import { argumentList } from "./calls.js";
import { fill, h, reporting } from "./dom.js";
import { oneLine, textOf, visible } from "./format.js";

const HELD = "Not sent";
const QUEUES = { "next-step": "Steering", "next-turn": "Queued" };

/** `box` is the composer. It takes the focus from whatever goes, and the lines to be edited. */
export function waiting(log, box) {
  const questions = h("div", { "aria-live": "assertive" });
  const [queued, jobs] = [h("div"), h("div")];
  const withdraw = async (line) => (await post(at(log.id, "withdraw"), { line })).texts;

  function strip(text, actions) {
    const button = ([name, action]) => {
      const act = reporting(async (click) => {
        if (click.detail > 1) return; // It would hit the line that has moved up.
        await action();
        box.focus();
      });
      return h("button.plain", { onclick: act }, name);
    };
    const buttons = log.isWatched ? [] : Object.entries(actions).map(button);
    return h("div.strip", { role: "group", "aria-label": text }, h("span.gist", {}, text), buttons);
  }

  function line({ id, text, label }) {
    async function send() {
      const texts = await withdraw(id);
      await post(at(log.id, "send"), { text }).catch((error) => {
        box.restore(texts);
        throw error;
      });
    }
    return strip(`${label}: ${oneLine(text)}`, {
      ...(label === HELD && { Send: send }),
      Edit: async () => box.restore(await withdraw(id)),
      Remove: () => withdraw(id),
    });
  }

  function job({ id, label }) {
    const stop = () => post(at(log.id, `jobs/${encodeURIComponent(id)}/stop`));
    return strip(`Running ${id}: ${visible(label)}`, { "Stop job": stop });
  }

  function card({ data }) {
    const answer = reporting(async (click, allow) => {
      if (click.detail > 1) return; // The end of a double click that answered the card before.
      await post(at(log.id, `approvals/${encodeURIComponent(data.id)}`), { allow });
      box.focus();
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
    const inQueues = Object.entries(QUEUES).flatMap(([queue, label]) =>
      log.inbox[queue]
        .filter((message) => message.source.kind === "user")
        .map(({ id, content }) => ({ id, text: textOf(content), label: log.state.live ? label : HELD })),
    );
    const lines = [...log.held.map((held) => ({ ...held, label: HELD })), ...inQueues];
    const keyOf = ({ id, label }) => `${id} ${label}`;
    redraw(queued, lines.map(keyOf), () => lines.map(line));
    redraw(jobs, log.state.jobs.map(keyOf), () => log.state.jobs.map(job));
  }

  return { node: h("div.waiting", {}, h("div.strips", {}, jobs, queued), questions), draw };
}

function redraw(node, keys, build) {
  if (node.drawn !== keys.join("\n")) fill(node, build());
  node.drawn = keys.join("\n");
}
