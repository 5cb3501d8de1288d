// Builds elements. A string always becomes a text node, so nothing here parses HTML.

const SLICE = 20_000;
const GROUP = 40;

/** `h("a.button", {href, onclick}, ...children)`. Children that are null or false are left out. */
export function h(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value != null && value !== false) node.setAttribute(name, value === true ? "" : value);
  }
  return fill(node, ...children);
}

export function fill(node, ...children) {
  node.replaceChildren(...children.flat().filter((child) => child != null && child !== false));
  return node;
}

/** Set a node's text only if it differs, so that a screen reader does not say it again. */
export function say(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

/** A disclosure whose body is built when it opens. `refresh` builds an open one again. */
export function fold(summary, build) {
  const body = h("div.body");
  const node = h("details.fold", {}, h("summary", {}, summary), body);
  node.refresh = node.ontoggle = () => void fill(body, node.open && build());
  return node;
}

/** Buttons behind one. A click, Escape or moving the focus away closes it. */
export function menu(label, buttons) {
  const close = () => (node.open = false);
  const summary = h("summary.button", {}, label);
  const node = h("details.menu", {}, summary, h("div", { onclick: close }, buttons));
  node.addEventListener("focusout", (event) => node.contains(event.relatedTarget) || close());
  node.addEventListener("keydown", ({ key }) => key === "Escape" && (close(), summary.focus()));
  return node;
}

/** Preformatted text. A long one comes in slices, since megabytes would stall the page. */
export function pre(text) {
  if (text.length <= SLICE) return h("pre", {}, text);
  const node = h("pre");
  const more = h("button.more", { onclick: extend });
  let shown = 0;
  function extend() {
    more.before(h("span.slice", {}, text.slice(shown, (shown += SLICE))));
    more.textContent = `Show more (${(text.length - shown).toLocaleString()} characters left)`;
    more.hidden = shown >= text.length;
  }
  node.append(more);
  extend();
  return node;
}

/** Add a node at one end of a long list, in groups that the browser skips while out of sight. */
export function addGrouped(list, where, node) {
  let group = where === "append" ? list.lastChild : list.firstChild;
  if (!group || group.childElementCount >= GROUP) list[where]((group = h("div.group")));
  group[where](node);
}

/** Let the arrow keys, Home and End move among the items of a list, which is one tab stop. */
export function roving(list, selector) {
  list.tabIndex = 0;
  const items = () => [...list.querySelectorAll(selector)].filter((item) => !item.hidden);
  list.addEventListener("keydown", (event) => {
    if (!["ArrowDown", "ArrowUp", "Home", "End"].includes(event.key)) return;
    const all = items();
    let at = all.indexOf(document.activeElement);
    if (at < 0) at = all.findIndex((item) => item.hasAttribute("aria-current"));
    const moves = { ArrowDown: at + 1, ArrowUp: at < 0 ? all.length - 1 : at - 1, Home: 0 };
    all[moves[event.key] ?? all.length - 1]?.focus();
    event.preventDefault();
  });
}

export function markCurrent(node, current) {
  if (current) node.setAttribute("aria-current", "true");
  else node.removeAttribute("aria-current");
}

/** Wrap an action, so that its failure is shown instead of lost. */
export function reporting(action) {
  const toast = document.getElementById("toast");
  return async (...values) => {
    try {
      fill(toast);
      await action(...values);
    } catch (error) {
      const dismiss = h("button", { onclick: () => fill(toast) }, "Dismiss");
      fill(toast, h("span", {}, error.message), dismiss);
    }
  };
}
