"""What a skill or a command asks for that has no effect here."""

import re

from tackroom.runtime.kit.skill_files import Page

from .folder import Folder

LOOKS_LIKE_SKILL = re.compile(r"(.*/)?(?i:skill\.md)|skills/(?!(?i:readme))[^/]+\.md")
# Any other unknown key only describes the skill, as `license` and `tags` do.
_WITH_EFFECT = (
    "allowed-tools",
    "disallowed-tools",
    "model",
    "effort",
    "context",
    "agent",
    "hooks",
    "paths",
)
_COMMAND = re.compile(r"(?:^|(?<=\s))!`[^`\n]+`|^```!", re.MULTILINE)
_OTHER_CODE = re.compile(r"^```[^!\n]*\n.*?^```", re.MULTILINE | re.DOTALL)


def report_unused_keys(folder: Folder, name: str, page: Page) -> None:
    if keys := [key for key in page.lines if key in _WITH_EFFECT]:
        message = f"only the text is taken, and not {', '.join(f'`{key}`' for key in keys)}"
        hint = (
            "the profile decides the model, the tools and the approvals; `accept` this if they do"
        )
        folder.warn(message, folder.at(name, page.lines[keys[0]]), hint)
    prose = _OTHER_CODE.sub(lambda code: "\n" * code[0].count("\n"), page.body)
    if found := _COMMAND.search(prose):
        origin = folder.at(name, page.body_line + prose.count("\n", 0, found.start()))
        message = "a command after `!` is not run beforehand: the model reads it as it stands"
        folder.warn(message, origin, "`accept` this if the model may run it itself")
