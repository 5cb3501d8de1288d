"""A user's project on disk, and the ways in which a user drives it."""

import contextlib
import json
import os
import subprocess
import sys
from pathlib import Path

import yaml

import forking
from tackroom.compiler.testing import ScratchProject
from tackroom.runtime.seams.agents import Agents
from tackroom.runtime.seams.models import LLM_STREAM, stand_in
from tackroom.runtime.seams.scripted import Script
from tackroom.runtime.seams.sessions import Sessions
from tackroom.runtime.session import text_of, user_message

REPOSITORY = Path(__file__).parent.parent
TACKROOM = str(Path(sys.executable).with_name("tackroom"))
LOCAL_BUNDLE = {"path": "./bundles/acme"}

# Runs the command, and dies without any clean-up just before its Nth change to a name on disk.
KILLED = """
import os, signal, sys
from tackroom.compiler.cli import main

left = int(sys.argv[1])
def count(event, arguments):
    global left
    if event == "os.rename" or (event == "os.remove" and str(arguments[0]).endswith(".json")):
        left -= 1
        if left < 0:
            os.kill(os.getpid(), signal.SIGKILL)
sys.addaudithook(count)
main(sys.argv[2:])
"""


class Project(ScratchProject):
    """The shipped test project, with the installed command and plugins that are written inline."""

    _command = (TACKROOM,)

    def __init__(self, folder):
        self._plugins = {}
        super().__init__(folder)

    def _execute(self, command, cwd, env, input):
        if command[0] == TACKROOM and forking.can_run(env):
            return forking.run(command, cwd, env, input)
        return super()._execute(command, cwd, env, input)

    def profile(self, *bundles, **keys):
        self._bundles, self._keys = bundles, keys
        if self._plugins and LOCAL_BUNDLE not in bundles:
            bundles = (*bundles, LOCAL_BUNDLE)
        super().profile(*bundles, **keys)

    def plugin(self, name, source="", *, insert=True, **declaration):
        """Add `acme/NAME` to a local bundle, whose patch inserts it as the row NAME."""
        module, is_first = name.replace("-", "_"), not self._plugins
        self._plugins[name] = {"entry": f"{module}:apply", **declaration}, insert
        plugins = {key: declared for key, (declared, _) in self._plugins.items()}
        rows = [{"id": key, "name": f"acme/{key}"} for key, (_, on) in self._plugins.items() if on]
        bundle = {"name": "acme", "version": "1.0.0", "plugins": plugins}
        self.write(f"bundles/acme/{module}.py", source)
        self.write("bundles/acme/bundle.yml", yaml.safe_dump(bundle, sort_keys=False))
        self.write("bundles/acme/patch.yml", yaml.safe_dump([{"insert": rows}]))
        if is_first:
            self.profile(*self._bundles, **self._keys)

    def use_server(self, server):
        """Point the DeepSeek row of later commands at a `MockServer`."""
        self.env |= {"DEEPSEEK_BASE_URL": server.base_url, "DEEPSEEK_API_KEY": "test-key"}

    def json(self, *arguments, **options):
        return json.loads(self.cli(*arguments, "--json", **options).stdout)

    def run(self, *arguments, **options):
        """`tackroom run` of this profile, in the workspace."""
        return self.cli("run", "-p", self.root, *arguments, cwd=self.workspace, **options)

    def killed_at(self, point, *arguments):
        """Run the command, and kill it after `point` changes to names on disk."""
        # Without -B, each module that Python caches would count as a change.
        command = [sys.executable, "-B", "-c", KILLED, str(point), *arguments]
        return subprocess.run(
            command, cwd=self.root, env=os.environ | self.env, capture_output=True
        )

    def start(self, *arguments, **popen):
        """Like `run`, but return the process at once."""
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(
            [TACKROOM, "run", "-p", str(self.root), *arguments],
            cwd=self.workspace,
            env=os.environ | self.env,
            **{"text": True, **pipes, **popen},
        )

    @contextlib.asynccontextmanager
    async def boot(self, replies=None, **options):
        """Compile and boot in this process. `replies` stand in for the model."""
        async with super().boot(**options) as app:
            if replies is not None:
                script = Script(replies)
                app.scope.on(LLM_STREAM, stand_in(lambda call: script.stream(call.request)))
            yield app

    @contextlib.asynccontextmanager
    async def agent(self, replies=None, resume=None):
        async with self.boot(replies) as app:
            yield await start_agent(app, resume)


async def start_agent(app, resume=None, **options):
    sessions = app.get("sessions", Sessions)
    session = await (sessions.resume(resume) if resume else sessions.create(**options))
    return await app.get("agents", Agents).start(app.scope, session)


async def ask(agent, text="Go."):
    """Run one turn, and return why it ended."""
    agent.follow_up(user_message(text))
    await agent.idle()
    return agent.session.latest("turn/end").data["reason"]


def call(name, /, **arguments):
    return {"name": name, "arguments": arguments}


def calls(*made):
    """A scripted reply that makes these calls."""
    return {"tool_calls": list(made)}


def logged(session, kind):
    return [event.data for event in session.events if event.type == kind]


def results(session):
    """Each tool result as (error code or None, text)."""
    return [
        (data.get("error", {}).get("code"), text_of(data["message"]["content"]))
        for data in logged(session, "tool/result")
    ]
