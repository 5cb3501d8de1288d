// The menu of permission presets.

import { h } from "./dom.js";

const UNCONFINED = "Let this session's tools and commands write anywhere, with no sandbox?";

/** `other` is an option for what is none of the presets. */
export function permissionMenu(about, other, onchange) {
  const options = about.permissions.map((name) => h("option", {}, name));
  const hidden = options.length === 0;
  return h("select", { "aria-label": "Permissions", hidden, onchange }, other, options);
}

export const isConfirmed = (preset) => preset !== "danger-full-access" || confirm(UNCONFINED);
