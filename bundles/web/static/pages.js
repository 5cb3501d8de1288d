// The pages that show no session.

import { at, post } from "./api.js";
import { composer } from "./composer.js";
import { h } from "./dom.js";
import { short } from "./format.js";
import { isConfirmed, permissionMenu } from "./permissions.js";
import { rowLink, sessionLink } from "./routes.js";

/** The session is created with its first message, so that looking leaves nothing behind. */
export function startPage(about) {
  const choices = about.presets.map((name) => h("option", {}, name));
  const usual = h("option", { value: "" }, "Default preset");
  const preset = h("select", { "aria-label": "Preset" }, usual, choices);
  const permission = permissionMenu(about, h("option", { value: "" }, "Default permissions"), () => {
    if (!isConfirmed(permission.value)) permission.value = "";
  });
  async function send(text) {
    const chosen = { preset: preset.value || undefined, permissions: permission.value || undefined };
    const { id } = await post("sessions", chosen);
    await post(at(id, "send"), { text });
    location.hash = sessionLink(id);
  }
  const hint = h("span.status", {}, "Enter sends. Shift+Enter starts a new line.");
  const box = composer("", { send, extras: [choices.length > 0 && preset, permission, hint] });
  const place = h("p.muted", {}, "The agent works in ", h("code", {}, about.cwd));
  const node = h("div.start", {}, h("h1", {}, "What shall we work on?"), place, box.node);
  return { node, focus: box.focus };
}

/** The audit of the lock with this digest, by default the running one. */
export function inventoryPage(about, row, digest) {
  const lock = digest ? `&lock=${encodeURIComponent(digest)}` : "";
  const src = about.inventory + lock + (row ? `#row=${encodeURIComponent(row)}` : "");
  const isOld = Boolean(digest) && digest !== about.manifestDigest;
  const today = h("a", { href: rowLink(row, about.manifestDigest) }, "See the one that runs now");
  const banner = isOld && h("p.banner", {}, `This is the earlier lock ${short(digest)}. `, today);
  const frame = h("iframe", { src, title: "Inventory", sandbox: "allow-scripts" });
  return { node: h("div.page", {}, banner, frame) };
}

export function troublePage(error) {
  return {
    node: h("div.start", {}, h("h1", {}, "This page cannot start"), h("p", {}, error.message)),
  };
}
