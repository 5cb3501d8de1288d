// The commands that fit what is being typed, listed above the box.

import { get } from "./api.js";
import { fill, h } from "./dom.js";

/** Call `update` after each edit of `box`. `take` uses a key, and says whether it did. */
export function commandMenu(box, session) {
  const node = h("div.commands", { role: "listbox", "aria-label": "Commands", hidden: true });
  let known = null; // Asked for anew with each command that is begun.
  let shown = [];
  let chosen = 0;
  const isNaming = () => /^\/\S*$/.test(box.value);

  function show(commands, index = 0) {
    [shown, chosen, node.hidden] = [commands, index, commands.length === 0];
    fill(node, commands.map(option));
    node.children[chosen]?.scrollIntoView({ block: "nearest" });
  }

  function option(command, index) {
    const state = { role: "option", "aria-selected": String(index === chosen) };
    const label = h("code", {}, `/${command.name} ${command.hint}`.trim());
    const about = h("span.muted", {}, command.description);
    return h("div", { ...state, onclick: () => complete(command) }, label, about);
  }

  function complete(command) {
    box.value = `/${command.name} `;
    box.oninput();
    box.focus();
  }

  async function update() {
    if (!isNaming()) {
      known = null;
      return show([]);
    }
    // Sending reports a server that is gone, so a list that fails is only empty.
    known ??= get(`commands?${new URLSearchParams({ session })}`).catch(() => ({ commands: [] }));
    const { commands } = await known;
    show(commands.filter(({ name }) => isNaming() && `/${name}`.startsWith(box.value)));
  }

  function take({ key, shiftKey }) {
    if (node.hidden || shiftKey) return false;
    const step = { ArrowDown: 1, ArrowUp: shown.length - 1 }[key];
    const isWhole = box.value === `/${shown[chosen].name}`;
    if (step !== undefined) show(shown, (chosen + step) % shown.length);
    else if (key === "Escape") show([]);
    else if (key === "Tab" || (key === "Enter" && !isWhole)) complete(shown[chosen]);
    else return false;
    return true;
  }

  return { node, update, take };
}
