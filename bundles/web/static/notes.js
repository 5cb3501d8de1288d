// The words for events that are neither a message nor a call.

import { count, duration, failure, short } from "./format.js";

const REPAIRS = {
  TOOL_NOT_STARTED: "A call never started",
  TOOL_OUTCOME_UNKNOWN: "A call was interrupted, and may have taken effect",
};

/** `{label, text, tone, chat}`, or nothing. The chat shows only those with `chat`. */
export function noteOf({ type, data, ignorable }) {
  const loud = (label, text, tone = "warn") => ({ label, text, tone, chat: true });
  switch (type) {
    case "llm/retry": {
      const attempt = `${data.retry} of ${data.maxRetries} in ${duration(data.delayMs)}`;
      return loud("Retry", `${attempt}, after ${failure(data.failure)}`);
    }
    case "tool/result": {
      const repair = REPAIRS[data.error?.code];
      return repair && loud("Repair", `${repair} (${data.error.code})`);
    }
    case "compaction/start":
      return loud("Compaction", "Summarising earlier history", "info");
    case "compaction/summary":
      return loud("Compaction", `A summary replaced ${hidden(data)}`, "info");
    case "compaction/end":
      return data.error && loud("Compaction", `Failed: ${data.error}`);
    case "compaction/prune":
      return { label: "Pruning", text: `Shortened ${hidden(data)}`, tone: "info" };
    case "manifest/changed":
      return loud("Lock", `Now running under ${short(data.digest)}`, "info");
    case "permission/preset":
      return { label: "Permissions", text: data.preset };
    case "agent-preset/selected":
      return { label: "Preset", text: data.agentPreset };
    case "request/header":
      return (
        data.reason === "change" && { label: "Header", text: "Prompt, tools or model changed" }
      );
    case "session/end-seed":
      return { label: "Loaded", text: "Resumed or forked here" };
  }
  return ignorable && { label: "Event", text: type };
}

function hidden({ shadowedSeqs: { length }, shadowedTokenCount: tokens }) {
  return `${length} ${length === 1 ? "message" : "messages"} of about ${count(tokens)} tokens`;
}

/** How a turn ended, as `{text, tone}`. */
export function endingOf({ kind, failure: cause }) {
  if (kind === "error") return { text: failure(cause), tone: "bad" };
  const text = {
    completed: "Completed",
    aborted: "Stopped",
    blocked: "A plugin rejected the message",
    interrupted: "Interrupted, and closed by crash repair",
    "max-tokens": "The reply reached its token limit",
  }[kind];
  return { text: text ?? kind, tone: kind === "completed" ? "" : "warn" };
}
