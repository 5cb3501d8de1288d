// The page of one session. It sends commands, and draws only what then comes back as events.

import { at, follow, post } from "./api.js";
import { chat } from "./chat.js";
import { composer } from "./composer.js";
import { fill, h, markCurrent, menu, reporting, say } from "./dom.js";
import { dotted, tokens } from "./format.js";
import { Log } from "./log.js";
import { isConfirmed, permissionMenu } from "./permissions.js";
import { sessionLink } from "./routes.js";
import { Trajectory } from "./trajectory.js";
import { waiting } from "./waiting.js";

const DELETE = "Delete this session and its log? That cannot be undone.";
const WATCHED = "This is a subagent's session. Only its parent can steer or stop it.";
const UNFINISHED =
  "The last turn has no end: another process is running it, or a crash left it for Resume to close.";

/** `list` is the sidebar, which hears when the session's title or status changes. */
export function sessionPage(id, about, list) {
  const log = new Log(id);
  const act = (name, body) => post(at(id, name), body);
  let [route, view, stream, frame, trouble, summary] = [[], null, null, 0, "", ""];

  let forking = false;
  const fork = reporting(async (click, boundary) => {
    if (forking || click.detail > 1) return;
    forking = true;
    const forked = await act("fork", { boundary }).finally(() => (forking = false));
    location.hash = sessionLink(forked.id);
  });
  const rename = reporting(async () => {
    const given = prompt("Name this session", log.title);
    if (given !== null) await act("rename", { title: given });
  });
  const remove = reporting(async () => {
    if (!confirm(DELETE)) return;
    await act("delete");
    location.hash = "#/";
    await list.reload();
  });
  async function stop() {
    box.restore((await act("withdraw")).texts);
    await act("cancel");
  }
  const permit = reporting(async () => {
    const preset = permission.value;
    redraw(); // The menu shows what the log says, so it goes back until the change is logged.
    if (isConfirmed(preset)) await act("permit", { preset });
  });
  const hold = reporting(() => act(log.state.live ? "release" : "resume"));
  const [title, facts, banner] = [h("h1"), h("p.facts"), h("p.banner", { role: "status" })];
  const status = h("span.status", { role: "status" });
  const tabs = [
    h("a", { href: sessionLink(id) }, "Chat"),
    h("a", { href: sessionLink(id, "trajectory") }, "Trajectory"),
  ];
  const parent = h("a.parent", { hidden: true }, "Parent session");
  const forkButton = h("button", { onclick: (click) => fork(click, log.lastEnd.event.seq) }, "Fork");
  const holdButton = h("button", { onclick: hold }, "Resume");
  const renameButton = h("button", { onclick: rename }, "Rename");
  const deleteButton = h("button", { onclick: remove, "data-tone": "bad" }, "Delete");
  const more = menu("More", [holdButton, renameButton, deleteButton]);
  const permission = permissionMenu(about, h("option", { hidden: true }, "custom"), permit);
  const box = composer(id, {
    send: (text, steer) => act("send", { text, steer }).then(() => view?.pin()),
    stop,
    extras: [permission, status],
  });
  const pending = waiting(log, box);
  const stage = h("div.stage");
  const header = h(
    "header",
    {},
    h("div.heading", {}, title, facts),
    parent,
    h("nav.tabs", { "aria-label": "Views" }, tabs),
    forkButton,
    more,
  );
  const node = h("div.page", {}, header, banner, stage, h("div.dock", {}, pending.node, box.node));
  node.addEventListener("redraw", redraw);

  function redraw() {
    frame ||= requestAnimationFrame(draw);
  }

  function draw() {
    frame = 0;
    say(title, log.title || (log.loaded ? "New session" : id));
    say(banner, trouble || (log.loaded ? noticeOf(log) : ""));
    forkButton.disabled = !(log.lastEnd && log.owns(log.lastEnd.event)); // Not a fork's twin.
    renameButton.disabled = holdButton.disabled = permission.disabled = !log.loaded;
    if (!log.loaded) {
      box.node.hidden = more.hidden = Boolean(trouble); // As for a session that was deleted.
      return say(status, "Loading…");
    }
    if (!view) {
      const [tab, seq] = route;
      view = tab ? new Trajectory(log, about, Number(seq)) : chat(log, fork);
      const focused = stage.contains(document.activeElement);
      fill(stage, view.node);
      if (focused) stage.querySelector(".feed").focus();
    }
    drawState();
    pending.draw();
    if (view.draw()) redraw();
  }

  function drawState() {
    const { input, output } = log.used;
    const { live, header } = log.state;
    say(facts, dotted(log.model, input + output > 0 && tokens(input, output), header.cwd));
    parent.hidden = !header.parentSession;
    if (header.parentSession) parent.href = sessionLink(header.parentSession);
    box.node.hidden = holdButton.hidden = renameButton.hidden = log.isWatched;
    more.hidden = log.isWatched && live;
    say(holdButton, live ? "Release" : "Resume");
    holdButton.title = live ? "Stop its agent, so that another process can resume it" : "";
    say(status, statusOf(log));
    status.classList.toggle("busy", log.running);
    box.setRunning(log.running);
    if (permission.value !== log.permission) permission.value = log.permission;
    const now = `${title.textContent} ${status.textContent}`;
    if (summary !== now) {
      summary = now;
      document.title = `${title.textContent} · ${about.name}`;
      list.refresh();
    }
  }

  // A browser has only six connections to a server, so a hidden tab gives its own up.
  function connect() {
    stream?.abort();
    if (document.hidden) return;
    stream = new AbortController();
    follow(log, stream.signal, (problem) => {
      trouble = problem;
      redraw();
    });
  }
  document.addEventListener("visibilitychange", connect);
  connect();

  return {
    id,
    node,
    focus: box.focus,
    show(rest) {
      [route, view] = [rest, null];
      tabs.forEach((tab, index) => markCurrent(tab, index === (rest[0] ? 1 : 0)));
      redraw();
    },
    close() {
      document.removeEventListener("visibilitychange", connect);
      stream?.abort();
      cancelAnimationFrame(frame);
    },
  };
}

function noticeOf(log) {
  if (log.isWatched) return WATCHED;
  return log.turn && !log.running ? UNFINISHED : "";
}

function statusOf(log) {
  if (!log.running && log.state.jobs.length) return "Waiting for a job, which may start a turn";
  if (!log.running) return log.state.live ? "Ready" : "Stored. A message resumes it.";
  return log.questions.size ? "Waiting for approval" : "Working";
}
