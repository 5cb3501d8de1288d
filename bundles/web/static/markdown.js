// The common part of Markdown, built as elements. HTML stays text, and no image is fetched.

import { fill, h } from "./dom.js";

const PIECE = 4000;
const FENCE = /^\s*(`{3,}|~{3,})/;
const ITEM = /^(\s*)([-*+]|\d{1,9}[.)])\s+(.*)/;
const HEADING = /^(#{1,6})\s+(.*)/;
const RULE = /^\s*(-{3,}|\*{3,})\s*$/;
const TABLE_RULE = /^(?=.*\|)(?=.*-)[\s|:-]+$/;
const INLINE =
  /`([^`\n]+)`|\*\*(.+?)\*\*|(?<![\w*])\*([^\s*][^*\n]*)\*(?!\w)|\[([^[\]\n]+)\]\((https?:\/\/[^\s)]+)\)/g;

/** Draws a growing text. Finished pieces are never touched again, so a long reply stays cheap. */
export class Prose {
  node = h("div.prose");
  #done = "";
  #fence = "";
  #tail = h("div");

  /** Draw a bounded part of what is new, and say whether more is left. */
  draw(text) {
    if (!this.#done || !text.startsWith(this.#done)) {
      this.#done = this.#fence = "";
      fill(this.node, this.#tail);
    }
    for (let pieces = 0; text.length - this.#done.length > PIECE; pieces++) {
      if (pieces === 4) return true;
      const piece = cut(text.slice(this.#done.length, this.#done.length + PIECE));
      const { nodes, fence } = blocks(piece.replace(/\n$/, ""), this.#fence);
      this.#tail.before(h("div.piece", {}, nodes));
      [this.#done, this.#fence] = [text.slice(0, this.#done.length + piece.length), fence];
    }
    fill(this.#tail, blocks(text.slice(this.#done.length), this.#fence).nodes);
    return false;
  }
}

function cut(text) {
  for (const gap of ["\n\n", "\n", " "]) {
    const at = text.lastIndexOf(gap);
    if (at > PIECE / 4) return text.slice(0, at + gap.length);
  }
  return text.replace(/[\ud800-\udbff]$/, "");
}

/** `fence` is the code fence that is open before the text, and then the one open after it. */
function blocks(text, fence) {
  const lines = text.split(/\r?\n/);
  const nodes = [];
  const take = (fits) => {
    const end = lines.findIndex((line) => !fits(line));
    return lines.splice(0, end < 0 ? lines.length : end);
  };
  const opens = (line) => [FENCE, ITEM, HEADING, RULE, /^>/].some((start) => start.test(line));
  const continues = (line) => line.trim() && !opens(line);
  while (lines.length) {
    const [line] = lines;
    if (fence || FENCE.test(line)) {
      fence ||= FENCE.exec(lines.shift())[1];
      nodes.push(h("pre", {}, take((code) => !closes(code, fence)).join("\n")));
      if (lines.shift() !== undefined) fence = "";
    } else if (!line.trim()) lines.shift();
    else if (RULE.test(line)) nodes.push(lines.shift() && h("hr"));
    else if (HEADING.test(line)) {
      const [, marks, title] = HEADING.exec(lines.shift());
      nodes.push(h(`h${Math.min(marks.length + 1, 6)}`, {}, inline(title)));
    } else if (line.startsWith(">")) {
      const quoted = take((next) => next.startsWith(">")).map((next) => next.slice(1).trim());
      nodes.push(h("blockquote", {}, inline(quoted.join("\n"))));
    } else if (ITEM.test(line))
      nodes.push(list(take((next) => ITEM.test(next) || continues(next))));
    else if (line.includes("|") && TABLE_RULE.test(lines[1] ?? "")) {
      nodes.push(table(take((row) => row.includes("|"))));
    } else nodes.push(h("p", {}, inline(take(continues).join("\n"))));
  }
  return { nodes, fence };
}

const closes = (line, fence) => line.trim().startsWith(fence) && /^[`~]+$/.test(line.trim());

function list(lines) {
  const open = [];
  for (const line of lines) {
    const [, indent, mark, text] = ITEM.exec(line) ?? [];
    while (mark && open.length > 1 && indent.length < open.at(-1).depth) open.pop();
    if (mark && (!open.length || indent.length > open.at(-1).depth)) {
      const node = /\d/.test(mark) ? h("ol", { start: parseInt(mark) }) : h("ul");
      open.at(-1)?.node.lastChild.append(node);
      open.push({ node, depth: indent.length });
    }
    const { node } = open.at(-1);
    if (mark) node.append(h("li", {}, inline(text)));
    else node.lastChild.append(...inline(`\n${line.trim()}`));
  }
  return open[0].node;
}

function table([head, , ...body]) {
  const cells = (line) =>
    line
      .trim()
      .replace(/^\||\|$/g, "")
      .split(/(?<!\\)\|/);
  const cell = (tag, text) => h(tag, {}, inline(text.trim().replaceAll("\\|", "|")));
  const row = (tag, line) =>
    h(
      "tr",
      {},
      cells(line).map((text) => cell(tag, text)),
    );
  return h(
    "table",
    {},
    row("th", head),
    body.map((line) => row("td", line)),
  );
}

function inline(text) {
  const nodes = [];
  let from = 0;
  for (const found of text.matchAll(INLINE)) {
    const [all, code, strong, emphasis, label, href] = found;
    nodes.push(text.slice(from, found.index));
    if (code) nodes.push(h("code", {}, code));
    else if (strong) nodes.push(h("strong", {}, inline(strong)));
    else if (emphasis) nodes.push(h("em", {}, inline(emphasis)));
    else nodes.push(h("a", { href, title: href, target: "_blank", rel: "noreferrer" }, label));
    from = found.index + all.length;
  }
  return [...nodes, text.slice(from)];
}
