"""`mock-llm` and `completion`."""

import contextlib
import os
from pathlib import Path

import click

from tackroom.runtime.errors import TackroomError

from ..reading.shapes import read_checked
from ..reading.text import read_source
from .options import example
from .output import tell


@click.command(
    "mock-llm",
    epilog=example(
        """echo '[{"text": "Hello."}]' > replies.json""",
        "tackroom mock-llm --script replies.json --port 8199 &",
        "DEEPSEEK_BASE_URL=http://127.0.0.1:8199 DEEPSEEK_API_KEY=x tackroom run -p headless hi",
    ),
)
@click.option(
    "--script",
    type=click.Path(path_type=Path),
    required=True,
    help="A JSON or YAML list of replies.",
)
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="By default, a free one.")
@click.option("--log", type=click.Path(path_type=Path), help="Append a JSON line for each request.")
@click.option("--log-bodies", is_flag=True, help="Put the requests' bodies in the log.")
def mock_llm(script: Path, port: int, log: Path | None, log_bodies: bool) -> None:
    """Serve scripted chat completions on loopback.

    It prints its URL, and answers 400 to a transcript that a real provider would refuse.
    """
    from ..testing.mock_server import MockServer

    replies = read_checked(read_source(script, "script", str(script)), "script")
    if log:
        log.touch()
    try:
        server = MockServer(replies, port=port, log=log, keep_bodies=log_bodies)
    except OSError as error:
        message = f"cannot listen on port {port}: {error.strerror}"
        raise TackroomError("IO_ERROR", message, "choose another --port, or leave it out") from None
    with server, contextlib.suppress(KeyboardInterrupt):
        click.echo(server.base_url)
        tell("Serving", "until Ctrl-C; set DEEPSEEK_BASE_URL to that URL")
        server.closing.wait()


@click.command(
    epilog=example('eval "$(tackroom completion bash)"', "tackroom completion fish | source")
)
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]), required=False)
@click.pass_context
def completion(ctx: click.Context, shell: str | None) -> None:
    """Print the script that completes commands, profiles and rows."""
    from click.shell_completion import get_completion_class

    if not (kind := get_completion_class(shell or Path(os.environ.get("SHELL", "")).name)):
        raise click.UsageError("name your shell: bash, zsh or fish")
    click.echo(kind(ctx.find_root().command, {}, "tackroom", "_TACKROOM_COMPLETE").source())
