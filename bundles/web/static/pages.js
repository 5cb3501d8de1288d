// The pages that show no session.

import { at, post } from "./api.js";
import { composer } from "./composer.js";
import { h } from "./dom.js";
import { sessionLink } from "./routes.js";

/** The session is created with its first message, so that looking leaves nothing behind. */
export function startPage(about) {
  const choices = about.presets.map((name) => h("option", {}, name));
  const usual = h("option", { value: "" }, "Default preset");
  const preset = h("select", { "aria-label": "Preset" }, usual, choices);
  async function send(text) {
    const { id } = await post("sessions", { preset: preset.value || undefined });
    await post(at(id, "send"), { text });
    location.hash = sessionLink(id);
  }
  const hint = h("span.status", {}, "Enter sends. Shift+Enter starts a new line.");
  const box = composer("", { send, extras: [choices.length > 0 && preset, hint] });
  const place = h("p.muted", {}, "The agent works in ", h("code", {}, about.cwd));
  const node = h("div.start", {}, h("h1", {}, "What shall we work on?"), place, box.node);
  return { node, focus: box.focus };
}

export function inventoryPage(about, row) {
  const src = about.inventory + (row ? `#row=${encodeURIComponent(row)}` : "");
  return { node: h("iframe", { src, title: "Inventory", sandbox: "allow-scripts" }) };
}

export function troublePage(error) {
  return {
    node: h("div.start", {}, h("h1", {}, "This page cannot start"), h("p", {}, error.message)),
  };
}
