"""When a row runs, if its `disabled` is an expression. No expression is ever evaluated."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from ...model.values import EXPRESSION
from ...passes.rows import Row
from .reader import js_string

GROUPS = ("cordis:group", "@deepseek-ai/cordis-plugin-group")

_COMPARISON = r"""([\w.]+)\s*([=!])(==?)\s*(['"])([\w.-]*)\4"""


class Condition(NamedTuple):
    """A row runs only if the expression `text` comes out as `value`."""

    text: str
    value: bool

    def opposite(self) -> "Condition":
        return self._replace(value=not self.value)


Conditions = frozenset[Condition]  # Empty for a row that always runs.


def conditions_of(row: Row) -> Conditions:
    """Those of a row that is not plainly disabled, and of the groups around it."""
    found = set()
    flag = row.fields.get("disabled")
    if isinstance(flag, dict | list):
        found.add(_unless(flag.get(EXPRESSION, row.id) if isinstance(flag, dict) else row.id))
    if group := row.parent:
        found |= conditions_of(group)
        if js_string(group.fields.get("name")) not in GROUPS:
            found.add(Condition(f"{group.id} starts its rows", True))
    return frozenset(found)


def _unless(expression: str) -> Condition:
    """Two expressions that are plainly opposites get the same text."""
    text = expression.strip()
    if compared := re.fullmatch(_COMPARISON, text):
        left, sign, operator, _, right = compared.groups()
        return Condition(f"{left} ={operator} '{right}'", sign == "!")
    if re.fullmatch(r"!+[\w.]+", text):
        return Condition(text.lstrip("!"), text.count("!") % 2 == 1)
    return Condition(text, False)


def one_runs(rows: Iterable[Conditions], given: Conditions = frozenset()) -> bool:
    """Whether at least one of some rows runs, however the expressions come out beside `given`."""
    left = {conditions - given for conditions in rows}
    single = {condition for each in left if len(each) == 1 for condition in each}
    return frozenset() in left or any(condition.opposite() in single for condition in single)


def exclude_each_other(one: Conditions, other: Conditions) -> bool:
    return any(condition.opposite() in other for condition in one)
