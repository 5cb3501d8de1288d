// A scrolling list of a log's latest entries, drawn a little in each frame.

import { addGrouped, h } from "./dom.js";

const WINDOW = 300;
const FAR_PIXELS = 120;
const BUDGET_MS = 10;
const BUDGET_ENTRIES = 60;

/**
 * `view(entry)` gives `{node, update?}`, or nothing for an entry that is not shown. `update` runs
 * when `stamp(entry)` changes, and returns true to be called again in the next frame.
 */
export class Feed {
  #entries;
  #view;
  #stamp;
  #drawn = new Map();
  #start;
  #end;
  #wanted;
  #pinned;
  #scrolled = 0;
  #list = h("div.entries");
  #earlier = h("button.more", { onclick: () => this.#extend() }, "Show earlier");
  #latest = h("button.latest", { onclick: () => this.#jump(), hidden: true }, "Jump to the end");

  /** It follows the end of the log, unless `reveal` is the index of an entry to scroll to. */
  constructor(entries, label, view, { stamp = (entry) => entry.version, reveal = -1 } = {}) {
    [this.#entries, this.#view, this.#stamp] = [entries, view, stamp];
    this.#start = this.#end = entries.length;
    this.#pinned = reveal < 0;
    this.#wanted = Math.max(
      0,
      Math.min(entries.length - WINDOW, reveal < 0 ? Infinity : reveal - 5),
    );
    const parts = [this.#earlier, this.#list, h("div.foot", {}, this.#latest)];
    this.node = h("section.feed", { "aria-label": label, tabindex: 0 }, parts);
    this.#earlier.hidden = this.#wanted === 0;
    this.node.onscroll = () => this.#noteScroll();
    // Opening a card or choosing a row is reading, which the next event must not scroll away from.
    this.#list.addEventListener("click", () => (this.#pinned = false));
    const sizes = new ResizeObserver(() => this.#follow());
    for (const node of [this.node, this.#list]) sizes.observe(node);
  }

  /** Draw what one frame has time for, and say whether more is left. */
  draw() {
    const deadline = performance.now() + BUDGET_MS;
    let room = BUDGET_ENTRIES;
    const spare = () => room-- > 0 && performance.now() < deadline;
    while (this.#end < this.#entries.length && spare()) this.#add(this.#end++, "append");
    while (this.#start > this.#wanted && spare()) this.#add(--this.#start, "prepend");
    let more = this.#end < this.#entries.length || this.#start > this.#wanted;
    for (const [entry, item] of this.#drawn) {
      const stamp = this.#stamp(entry);
      if (item.stamp === stamp) continue;
      // A new entry is never left blank, however late the frame is.
      if ((item.stamp !== undefined && !spare()) || item.update()) more = true;
      else item.stamp = stamp;
    }
    return more;
  }

  pin() {
    this.#pinned = true;
    this.#follow();
  }

  #jump() {
    this.pin();
    this.node.focus();
  }

  #add(index, where) {
    const item = this.#view(this.#entries[index]);
    if (item) addGrouped(this.#list, where, item.node);
    if (item?.update) this.#drawn.set(this.#entries[index], item);
  }

  #extend() {
    this.#wanted = Math.max(0, this.#wanted - WINDOW);
    this.#pinned = false;
    this.node.scrollTop ||= 1; // At 0 the browser would not hold the reader's place.
    this.#earlier.hidden = this.#wanted === 0;
    if (this.#earlier.hidden) this.node.focus();
    this.node.dispatchEvent(new Event("redraw", { bubbles: true }));
  }

  #follow() {
    if (this.#pinned) {
      this.node.scrollTop = this.node.scrollHeight;
      this.#scrolled = this.node.scrollTop;
    }
    this.#offerJump();
  }

  #offerJump() {
    const { scrollTop, scrollHeight, clientHeight } = this.node;
    this.#latest.hidden = this.#pinned || scrollHeight - scrollTop - clientHeight < FAR_PIXELS;
  }

  #noteScroll() {
    const { scrollTop, scrollHeight, clientHeight } = this.node;
    if (scrollHeight - scrollTop - clientHeight < 8) this.#pinned = true;
    else if (scrollTop < this.#scrolled) this.#pinned = false;
    this.#scrolled = scrollTop;
    this.#offerJump();
  }
}
