// Builds a reply's Markdown as elements, from the tokens that the server parses it into.
// A string is text, `[tag, attributes]` opens an element, and null closes the last one.

import { post } from "./api.js";
import { addGrouped, h } from "./dom.js";

const TOKENS_PER_FRAME = 1500;
const LINE_END = /\r\n?|\n/g;
const LINK_DEFINITION = /^[ >]*\[[^\]\n]+\]:/m;

let batch = null;

/** The texts that are asked for in one frame go in one request. */
function parse(text) {
  if (!batch) {
    const texts = [];
    const answer = new Promise((resolve) => setTimeout(resolve)).then(() => {
      batch = null;
      return post("markdown", { texts });
    });
    batch = { texts, answer };
  }
  const index = batch.texts.push(text) - 1;
  return batch.answer.then(
    (parsed) => parsed[index],
    () => ({ tokens: [["p", {}], text, null], settled: { lines: 0, tokens: 0 } }),
  );
}

/** Draws a growing text. Only its last blocks are parsed again, and only what differs is redrawn. */
export class Prose {
  node = h("div.prose");
  #text = "";
  #parsing = false;
  #settled = { characters: 0, tokens: 0 };
  #tokens = [];
  #firstStale = Infinity; // The index from which what is drawn is not what the tokens say.
  #drawn = []; // For each token drawn, the `node` that it made and the element `open` after it.

  /** Draw a bounded part of what is new, and say whether more is left. */
  draw(text) {
    if (!this.#parsing && text !== this.#text) this.#read(text);
    // Only within a frame, where the feed sees the change of height before it sees a scroll.
    for (const { node } of this.#drawn.splice(this.#firstStale)) node?.remove();
    while (this.node.lastChild && !this.node.lastChild.firstChild) this.node.lastChild.remove();
    this.#firstStale = Infinity;
    const end = Math.min(this.#tokens.length, this.#drawn.length + TOKENS_PER_FRAME);
    while (this.#drawn.length < end) this.#add(this.#tokens[this.#drawn.length]);
    return this.#parsing || end < this.#tokens.length;
  }

  async #read(text) {
    // A link's definition reaches into other blocks, so such a text is always parsed whole.
    if (!text.startsWith(this.#text) || LINK_DEFINITION.test(text)) {
      this.#settled = { characters: 0, tokens: 0 };
    }
    const from = this.#settled;
    [this.#text, this.#parsing] = [text, true];
    const { tokens, settled } = await parse(text.slice(from.characters));
    let same = 0;
    while (same < tokens.length && isSame(tokens[same], this.#tokens[from.tokens + same])) same++;
    this.#firstStale = Math.min(this.#firstStale, from.tokens + same);
    this.#tokens = this.#tokens.slice(0, from.tokens).concat(tokens);
    const characters = skipLines(text, from.characters, settled.lines);
    this.#settled = { characters, tokens: from.tokens + settled.tokens };
    this.#parsing = false;
  }

  #add(token) {
    const parent = this.#drawn.at(-1)?.open;
    if (token === null) {
      const outer = parent.parentNode;
      return this.#drawn.push({ open: outer.parentNode === this.node ? null : outer });
    }
    const node = typeof token === "string" ? new Text(token) : h(...token);
    if (parent) parent.append(node);
    else addGrouped(this.node, "append", node);
    return this.#drawn.push({ node, open: node instanceof Text ? parent : node });
  }
}

const isSame = (a, b) => a === b || (Array.isArray(a) && JSON.stringify(a) === JSON.stringify(b));

function skipLines(text, start, count) {
  LINE_END.lastIndex = start;
  for (let line = 0; line < count; line++) LINE_END.test(text);
  return LINE_END.lastIndex;
}
