"""The names in a record of tools. A text stands there too, under a name that no tool can have."""


def text_key(name: str) -> str:
    return f"({name})"


def is_text(key: str) -> bool:
    return key.startswith("(")


def title_of_recorded(key: str) -> str:
    return f"text {key[1:-1]!r}" if is_text(key) else f"tool {key}"
