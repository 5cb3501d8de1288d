// The session list: pages of stored sessions, and the status of the live ones.

import { get } from "./api.js";
import { addGrouped, fill, h, markCurrent, reporting, roving, say } from "./dom.js";
import { count, dotted, when } from "./format.js";
import { sessionLink } from "./routes.js";

const POLL_MS = 2000;
const TYPING_MS = 200;
const STATUSES = { running: "working", asking: "needs approval", unreadable: "unreadable" };

/** `polled` is given the digest of the running lock. */
export function sidebar(node, search, polled) {
  const rows = new Map();
  const list = h("div");
  const empty = h("p.muted", { hidden: true });
  const more = h("button.more", { tabindex: -1, hidden: true }, "Show more");
  let [current, last, loads, typing, newest, unread] = [null, null, 0, 0, 0, 0];

  /** Without `where`, a session that is listed keeps its place. */
  function put(session, where) {
    newest = Math.max(newest, session.usedAt);
    if (!rows.has(session.id)) {
      const link = { href: sessionLink(session.id), tabindex: -1 };
      const row = h("a.session", link, h("span.title"), h("span.facts"));
      markCurrent(row, session.id === current);
      rows.set(session.id, row);
    }
    const row = rows.get(session.id);
    if (where && row !== list.firstChild?.firstChild) addGrouped(list, where, row);
    say(row.firstChild, session.title || "Untitled");
    say(row.lastChild, dotted(session.origin, STATUSES[session.status] ?? when(session.usedAt)));
    row.dataset.status = session.status;
  }

  const load = reporting(async (after) => {
    const ticket = ++loads;
    const query = new URLSearchParams({ search: search.value, hurry: 1, ...(after && { after }) });
    const page = await get(`sessions?${query}`);
    if (ticket !== loads) return;
    if (!after) {
      rows.clear();
      fill(list);
    }
    for (const session of page.sessions) put(session, "append");
    if (document.activeElement === more) rows.get(page.sessions[0]?.id)?.focus();
    last = page.sessions.at(-1)?.id;
    more.hidden = !page.more;
    unread = page.unread;
    sayWhatIsMissing();
    if (unread) load();
  });

  function sayWhatIsMissing() {
    const none = search.value ? "No session matches." : "No sessions yet.";
    say(empty, unread ? `Reading ${count(unread)} more…` : none);
    empty.hidden = rows.size > 0 && !unread;
  }

  async function refresh() {
    const answer = !document.hidden && (await get("recent").catch(() => null));
    if (!answer) return; // The open session says when the server is away.
    for (const session of answer.sessions) {
      if (!search.value && session.usedAt > newest) put(session, "prepend");
      else if (rows.has(session.id)) put(session);
    }
    if (rows.size > 0) sayWhatIsMissing();
    polled(answer.manifestDigest);
  }

  more.onclick = () => load(last);
  search.oninput = () => {
    clearTimeout(typing);
    typing = setTimeout(load, TYPING_MS);
  };
  roving(fill(node, empty, list, more), "a, button");
  load();
  setInterval(refresh, POLL_MS);
  return {
    refresh,
    reload: () => load(),
    select(id) {
      current = id;
      for (const [name, row] of rows) markCurrent(row, name === id);
    },
  };
}
