// The box that messages are written in. A text leaves it only once the server has taken it.

import { commandMenu } from "./commands.js";
import { h, reporting, say } from "./dom.js";

/** `send(text, steer)` and `stop()` are async. `key` is the session's id, if there is one yet. */
export function composer(key, { send, stop, extras = [] }) {
  const draft = `draft:${key}`;
  let running = false;
  let sending = false;
  const box = h("textarea", { rows: 1, "aria-label": "Message", placeholder: "Write a message" });
  const menu = commandMenu(box, key);
  const submit = reporting(async (steer) => {
    const text = box.value;
    if (sending || !text.trim()) return;
    sending = true;
    await send(text, steer).finally(() => (sending = false));
    if (box.value.startsWith(text)) box.value = box.value.slice(text.length);
    box.oninput();
    box.focus();
  });
  const halt = reporting(async () => {
    box.focus();
    await stop();
  });
  const main = h("button.primary", { onclick: () => submit(running) }, "Send");
  const queue = h(
    "button",
    { onclick: () => submit(false), hidden: true, title: "Alt+Enter" },
    "Queue",
  );
  const cancel = h("button", { onclick: halt, hidden: true, title: "Escape" }, "Stop");
  box.value = sessionStorage.getItem(draft) ?? "";
  box.oninput = () => {
    menu.update();
    try {
      sessionStorage.setItem(draft, box.value);
    } catch {
      sessionStorage.removeItem(draft); // The storage is full, and an older draft would mislead.
    }
  };
  box.onkeydown = (event) => {
    if (event.isComposing) return;
    if (menu.take(event)) return event.preventDefault();
    if (event.key === "Escape" && running) halt();
    if (event.key === "Enter" && !event.shiftKey) {
      event.preventDefault();
      submit(running && !event.altKey);
    }
  };
  const bar = h("div.bar", {}, h("div.extras", {}, extras), cancel, queue, main);
  return {
    node: h("div.composer", {}, menu.node, box, bar),
    focus: () => box.focus(),
    /** Put lines that were taken back before whatever is being written. */
    restore(texts) {
      box.value = [...texts, box.value].filter(Boolean).join("\n\n");
      box.oninput();
      box.focus();
    },
    setRunning(now) {
      running = now;
      queue.hidden = cancel.hidden = !now;
      say(main, now ? "Steer" : "Send");
      box.placeholder = now ? "Steer this turn, or queue the next" : "Write a message";
    },
  };
}
