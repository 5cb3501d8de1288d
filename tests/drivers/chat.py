"""Drives the installed command through a pseudo-terminal, and reads its screen."""

import codecs
import fcntl
import os
import pty
import re
import select
import struct
import termios
import time

from conversation import LAST, PARTIAL, TASKS

ENTER, CONTROL_C, CONTROL_D, UP = "\r", "\x03", "\x04", "\x1b[A"
_TOKEN = re.compile(r"\x1b\[([?\d;]*) ?([A-Za-z])|([\r\n\b])|([^\x1b\r\n\b]+)")


class Terminal:
    """`text` is the scrollback and the screen, as a user would read them. `raw` is all output."""

    def __init__(self, project, *arguments):
        self._master, slave = pty.openpty()
        fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("4H", 30, 100, 0, 0))
        project.env["TERM"] = "xterm"
        self.process = project.start(
            *arguments, stdin=slave, stdout=slave, stderr=slave, start_new_session=True
        )
        os.close(slave)
        self._decoder = codecs.getincrementaldecoder("utf-8")()
        self.raw, self._drawn = "", 0
        self._rows, self._row, self._column = [""], 0, 0

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self._master)

    @property
    def text(self):
        return "\n".join(row.rstrip() for row in self._rows)

    def press(self, keys):
        os.write(self._master, keys.encode())

    def send(self, line, until=None):
        """Send a line, and wait for one more `until` than the screen has now."""
        seen = self.text.count(until) if until else 0
        self.press(line + ENTER)
        if until:
            self.expect(until, seen + 1)

    def expect(self, text, count=1):
        deadline = time.monotonic() + 30
        while self.text.count(text) < count:
            assert self._read(deadline), f"{text!r} never showed in:\n{self.text}"

    def leave(self):
        self.press(CONTROL_D)
        return self.wait()

    def wait(self):
        """Read to the end, and give the exit status."""
        deadline = time.monotonic() + 30
        while self._read(deadline):
            pass
        assert "Traceback" not in self.raw, self.text
        return self.process.wait(10)

    def _read(self, deadline):
        if not select.select([self._master], [], [], max(0, deadline - time.monotonic()))[0]:
            return False
        try:
            data = os.read(self._master, 65536)
        except OSError:  # How Linux says that the other side has closed.
            return False
        self.raw += self._decoder.decode(data)
        while token := _TOKEN.match(self.raw, self._drawn):
            self._drawn = token.end()
            self._draw(*token.groups())
        return bool(data)

    def _draw(self, number, command, control, text):
        row, column = self._rows[self._row], self._column
        if text:
            self._rows[self._row] = row[:column].ljust(column) + text + row[column + len(text) :]
            self._column += len(text)
        elif control == "\r":
            self._column = 0
        elif control == "\n":
            self._row += 1
            self._rows += [""] * (self._row + 1 - len(self._rows))
        elif control == "\b" or command == "D":
            self._column = max(0, column - int(number or 1))
        elif command == "C":
            self._column += int(number or 1)
        elif command == "A":
            self._row -= int(number or 1)
        elif command in "JK":
            self._rows[self._row] = row[:column]
            if command == "J":
                del self._rows[self._row + 1 :]


def play(project):
    project.profile("base", "chat")
    with Terminal(project) as terminal:
        terminal.expect("/help")
        terminal.send(TASKS[0], until="Allow write?")
        terminal.send("y", until="Done in")
        terminal.send(TASKS[1], until=PARTIAL)
        terminal.press(CONTROL_C)
        terminal.expect("Cancelled.")
        terminal.send(TASKS[2], until="Done in")
        assert LAST in terminal.text
        assert terminal.leave() == 0
