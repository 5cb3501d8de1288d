// Draws the parts of a tool call: its arguments, its state and its result.

import { h, pre } from "./dom.js";
import { duration, json, visible } from "./format.js";

const DIFF_TONES = { "+": "added", "-": "removed", "@": "hunk" };

/** The arguments as [name, text] pairs. The model may have written something that is no JSON. */
function pairs(given) {
  let value = given;
  try {
    if (typeof given === "string") value = JSON.parse(given || "{}");
  } catch {
    value = given;
  }
  const named = value?.constructor === Object ? Object.entries(value) : [["arguments", value]];
  return named.map(([name, item]) => [name, typeof item === "string" ? item : json(item)]);
}

export function argumentList(given) {
  const row = ([name, text]) => [h("dt", {}, visible(name)), h("dd", {}, pre(visible(text)))];
  return h("dl.arguments", {}, pairs(given).flatMap(row));
}

/** `{outcome, took, tone}`. The time is from call to result, less the wait for approval. */
export function stateOf({ event, end, failed, error, approval, waited, meta }) {
  if (end === undefined) {
    if (approval === "waiting") return { outcome: "needs approval", took: "", tone: "warn" };
    return { outcome: "", took: "…", tone: "" };
  }
  const took = duration(end - event.time - (waited || 0));
  if (approval === "rejected") return { outcome: approval, took, tone: "bad" };
  if (failed) return { outcome: error?.code ?? "failed", took, tone: "bad" };
  if (meta?.timedOut) return { outcome: "timed out", took, tone: "warn" };
  if (meta?.exitCode) return { outcome: `exit ${meta.exitCode}`, took, tone: "warn" };
  return { outcome: "", took, tone: "" };
}

export function callBody({ event, result, meta, approval, waited }) {
  return [
    argumentList(event.data.arguments),
    waited >= 0 && h("p.muted", {}, `Approval: ${approval}, after ${duration(waited)}`),
    typeof meta?.diff === "string" && meta.diff !== "" && diff(meta.diff),
    result !== undefined && h("div.result", {}, pre(result || "(no output)")),
  ];
}

function diff(text) {
  const line = (content) => h(`span.${DIFF_TONES[content[0]] ?? "same"}`, {}, content);
  return h("pre.diff", {}, text.trimEnd().split("\n").slice(2).map(line));
}
