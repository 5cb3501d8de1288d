"""One text, saved in each way that editors save it, reads the same wherever a plugin reads it."""

import codecs

import pytest

from support import ask, call, calls, results
from tackroom.runtime.kit.text import decode, encoding_of, is_binary

SAVED = {
    "utf-8": lambda text: text.encode(),
    "utf-8 with a mark": lambda text: codecs.BOM_UTF8 + text.encode(),
    "utf-16-le": lambda text: codecs.BOM_UTF16_LE + text.encode("utf-16-le"),
    "utf-16-be": lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
}


@pytest.fixture(params=SAVED)
def save(request):
    return SAVED[request.param]


def test_the_mark_is_dropped_from_the_text_and_kept_by_the_codec(save):
    data = save("größe 🙂")

    assert decode(data) == "größe 🙂"
    assert data.decode(encoding_of(data)).encode(encoding_of(data)) == data
    assert not is_binary(data)


def test_nothing_is_guessed():
    with pytest.raises(UnicodeDecodeError):
        decode(b"gr\xf6\xdfe")
    assert decode(b"gr\xf6", "replace") == "gr\ufffd"
    assert is_binary("no mark".encode("utf-16-le"))


def test_a_declared_encoding_counts_only_without_a_mark():
    assert decode(b"gr\xf6", unmarked="cp1252") == "grö"
    assert decode("grö".encode("utf-8-sig"), unmarked="cp1252") == "grö"


async def test_prompts_instructions_and_file_tools_read_it_and_edit_keeps_it(project, save):
    notes = project.workspace / "notes.txt"
    notes.write_bytes(save("größe\r\nzwei"))
    (project.workspace / "AGENTS.md").write_bytes(save("Grüße first."))
    (project.root / "rules.md").write_bytes(save("Règle\r\nune."))
    project.patch("""
        - insert:
            - {id: rules, name: base/prompt-section, config: {file: !path rules.md}}
    """)
    replies = [
        calls(call("grep", pattern="^größe$")),
        calls(call("read", file_path="notes.txt")),
        calls(call("edit", file_path="notes.txt", old_string="zwei", new_string="drei")),
        {"text": "Done."},
    ]

    async with project.agent(replies) as agent:
        await ask(agent)
        found, read, _ = results(agent.session)
        shown = str([event.data for event in agent.session.events])

    assert found == (None, "notes.txt:1:größe")
    assert read == (None, "1\tgröße\n2\tzwei")
    assert notes.read_bytes() == save("größe\r\ndrei")
    assert "Grüße first." in shown
    assert "Règle\\nune." in shown
