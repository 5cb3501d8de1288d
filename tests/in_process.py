"""A project whose commands run in this process, which saves each of them Python's start."""

import contextlib
import subprocess

from click.testing import CliRunner

from support import Project
from tackroom.compiler.cli import tackroom
from tackroom.compiler.model.diagnostics import diagnostics_of
from tackroom.compiler.reports.problems import render
from tackroom.runtime import TackroomError


class InProcess(Project):
    """A command that is to boot the profile still gets a process of its own."""

    def cli(self, *arguments, cwd=None, status=0):
        if arguments[0] in ("run", "test", "session") and status == 0:
            return super().cli(*arguments, cwd=cwd)
        with contextlib.chdir(cwd or self.root):
            done = CliRunner().invoke(tackroom, list(map(str, arguments)), env=self.env)
            said = done.stderr
            if isinstance(done.exception, TackroomError):
                said += shown(done.exception)
            elif not isinstance(done.exception, SystemExit | None):
                raise done.exception
        assert done.exit_code == status, done.stdout + said
        return subprocess.CompletedProcess(arguments, status, done.stdout, said)


def shown(error):
    return "\n".join(line for found in diagnostics_of(error) for line in render(found))
