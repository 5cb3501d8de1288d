// Takes the token from the launch address, and shows the page that the address names.

import { get, keepToken } from "./api.js";
import { fill, markCurrent, say } from "./dom.js";
import { short } from "./format.js";
import { inventoryPage, startPage, troublePage } from "./pages.js";
import { currentRoute, sessionLink } from "./routes.js";
import { sessionPage } from "./session.js";
import { sidebar } from "./sidebar.js";

const byId = (id) => document.getElementById(id);

/** Move a token out of the address, and so out of copied links and screenshots. Say if there was one. */
function takeToken() {
  const launch = new URLSearchParams(location.hash.slice(1));
  if (!launch.has("token")) return false;
  keepToken(launch.get("token"));
  history.replaceState(null, "", launch.has("session") ? sessionLink(launch.get("session")) : "#/");
  return true;
}

function start(about) {
  const sessions = sidebar(byId("sessions"), byId("search"), showLock);
  const unfold = (isOpen) => byId("fold").setAttribute("aria-expanded", isOpen);
  let page = null;

  function showLock(digest) {
    about.manifestDigest = digest;
    say(byId("lock"), short(digest));
  }

  function navigate() {
    unfold(false);
    const [place, id, ...rest] = currentRoute();
    const isSession = place === "session" && Boolean(id);
    const isInventory = place === "inventory" && Boolean(about.inventory);
    if (!isSession || page?.id !== id) {
      page?.close?.();
      document.title = about.name;
      if (isSession) page = sessionPage(id, about, sessions);
      else page = isInventory ? inventoryPage(about, id, rest[0]) : startPage(about);
      fill(byId("main"), page.node);
      page.focus?.();
    }
    page.show?.(rest);
    sessions.select(page.id);
    markCurrent(byId("inventory"), isInventory);
  }

  byId("name").textContent = about.name;
  showLock(about.manifestDigest);
  byId("fold").onclick = () => unfold(byId("fold").getAttribute("aria-expanded") !== "true");
  byId("sidebar").onclick = ({ target }) => void (target.closest("a") && unfold(false));
  byId("inventory").hidden = !about.inventory;
  byId("skip").onclick = () => (page.focus ? page.focus() : byId("main").focus());
  addEventListener("hashchange", navigate);
  navigate();
}

takeToken();
addEventListener("hashchange", () => takeToken() && location.reload());
get("about").then(start, (error) => {
  byId("sidebar").hidden = true;
  fill(byId("main"), troublePage(error).node);
});
