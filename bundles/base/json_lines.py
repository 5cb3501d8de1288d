"""Parses the short lines of JSON that come by the thousand: a reply's events, and a log's rows."""

import json
from typing import Any

_scan = json.JSONDecoder().raw_decode


def parse_line(line: str) -> Any:
    """As `json.loads`, less the steps that take a third of its time on a short line."""
    text = line.strip(" \t\r\n")
    value, end = _scan(text)
    if end != len(text):
        raise ValueError("something follows the value")
    return value
