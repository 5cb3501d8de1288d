"use strict";
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const views = [...document.querySelectorAll("nav button")];

// Children that are strings become text nodes, so no value is ever parsed as HTML.
function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  for (const child of children.flat()) if (child) node.append(child);
  return node;
}
const el = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const kind = (layer) => layer.split(":")[0];
const faint = (text) => el("span", { class: "faint" }, text);
const whence = (at) => [el("span", { class: kind(at.layer) }, at.layer), " ", faint(at.place)];
const plural = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

function showView(chosen) {
  for (const view of views) {
    view.setAttribute("aria-pressed", view === chosen);
    byId(view.dataset.view).hidden = view !== chosen;
  }
}
for (const view of views) view.addEventListener("click", () => showView(view));
document.addEventListener("keydown", (event) => {
  if (event.key === "/" && event.target !== byId("search")) {
    event.preventDefault();
    byId("search").focus();
  }
});
