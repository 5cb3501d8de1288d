// Spells values for people.

const DAY = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
const NUMBER = new Intl.NumberFormat();

export const when = (time) => DAY.format(time);
export const count = (number) => NUMBER.format(number);
export const short = (digest) => digest.replace("sha256:", "").slice(0, 12);
export const json = (value) => JSON.stringify(value, null, 2);

export function duration(ms) {
  if (ms < 1000) return `${Math.max(0, Math.round(ms))} ms`;
  if (ms < 60_000) return `${(ms / 1000).toFixed(1)} s`;
  return `${Math.floor(ms / 60_000)} min ${Math.floor((ms % 60_000) / 1000)} s`;
}

export function oneLine(text, width = 160) {
  const line = text
    .slice(0, width * 4)
    .replace(/\s+/g, " ")
    .trim();
  return line.length > width ? `${line.slice(0, width)}…` : line;
}

/** Spell out the characters that could hide or reorder part of a command. */
export function visible(text) {
  const hidden = /[\0-\x08\x0b-\x1f\x7f-\x9f\u200b\u200e\u200f\u202a-\u202e\u2066-\u2069]/g;
  return text.replace(hidden, (found) => `\\u${found.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

/** The text of some blocks of one type, tool results included. */
export function textOf(blocks, type = "text") {
  const text = (block) => (block.type === type ? block.text : "");
  return blocks.map((b) => (b.type === "tool-result" ? textOf(b.content) : text(b))).join("");
}

export function tokensIn(usage) {
  return (usage.inputTokens ?? 0) + (usage.cacheReadTokens ?? 0) + (usage.cacheWriteTokens ?? 0);
}

export const dotted = (...parts) => parts.filter(Boolean).join(" · ");
export const tokens = (input, output) => `${count(input)} in · ${count(output)} out`;
export const failure = ({ code, message }) => `${code}: ${message}`;
