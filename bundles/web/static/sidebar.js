// The session list: pages of stored sessions, and the status of the live ones.

import { get } from "./api.js";
import { addGrouped, fill, h, markCurrent, reporting, roving, say } from "./dom.js";
import { dotted, when } from "./format.js";
import { sessionLink } from "./routes.js";

const POLL_MS = 2000;
const TYPING_MS = 200;
const STATUSES = { running: "working", asking: "needs approval", unreadable: "unreadable" };

export function sidebar(node, search) {
  const rows = new Map();
  const list = h("div");
  const empty = h("p.muted", { hidden: true });
  const more = h("button.more", { tabindex: -1, hidden: true }, "Show more");
  let [current, last, loads, typing] = [null, null, 0, 0];

  function put(session, where) {
    if (!rows.has(session.id)) {
      const link = { href: sessionLink(session.id), tabindex: -1 };
      const row = h("a.session", link, h("span.title"), h("span.facts"));
      markCurrent(row, session.id === current);
      rows.set(session.id, row);
      addGrouped(list, where, row);
    }
    const row = rows.get(session.id);
    say(row.firstChild, session.title || "Untitled");
    say(row.lastChild, dotted(session.origin, STATUSES[session.status] ?? when(session.createdAt)));
    row.dataset.status = session.status;
    empty.hidden = true;
  }

  const load = reporting(async (after) => {
    const ticket = ++loads;
    const query = new URLSearchParams({ search: search.value, ...(after && { after }) });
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
    say(empty, search.value ? "No session matches." : "No sessions yet.");
    empty.hidden = rows.size > 0;
  });

  async function refresh() {
    const answer = !document.hidden && (await get("recent").catch(() => null));
    if (!answer) return; // The open session says when the server is away.
    for (const session of answer.sessions) {
      if (rows.has(session.id) || !search.value) put(session, "prepend");
    }
  }

  more.onclick = () => load(last);
  search.oninput = () => {
    clearTimeout(typing);
    typing = setTimeout(load, TYPING_MS);
  };
  roving(fill(node, list, empty, more), "a, button");
  load();
  setInterval(refresh, POLL_MS);
  return {
    refresh,
    select(id) {
      current = id;
      for (const [name, row] of rows) markCurrent(row, name === id);
    },
  };
}
