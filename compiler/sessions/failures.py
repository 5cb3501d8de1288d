"""Turns what a plugin raises, in a command that boots it, into a message."""

import contextlib
import os
from collections.abc import Iterator

from tackroom.runtime import Distribution, TackroomError
from tackroom.runtime.kernel.importer import describe_failure
from tackroom.runtime.kernel.redaction import Redactor


@contextlib.contextmanager
def explaining_failures(distribution: Distribution) -> Iterator[None]:
    """An `OSError` passes as it is, unless it would show a credential."""
    try:
        yield
    except Exception as error:
        if os.environ.get("TACKROOM_DEBUG"):
            raise RuntimeError("the run failed") from error
        redactor, said = Redactor(), describe_failure(error)
        redactor.learn(distribution)
        message, hint = redactor.redact(said), "TACKROOM_DEBUG=1 shows the traceback"
        if isinstance(error, TackroomError) or (isinstance(error, OSError) and message == said):
            raise
        raise TackroomError("PLUGIN_FAILED", message, hint) from error
