"""Features, some of which a row's config decides."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from tackroom.runtime.validation import Deferred
from tackroom.runtime.values import FieldPath, parse_path

from ..model.origins import Origin
from ..model.values import MISSING
from .rows import Row


class Features(NamedTuple):
    """`known` has the place that gives each. `unknown` are config keys that hold a reference."""

    known: dict[str, Origin]
    unknown: dict[str, Origin]


def features_of(row: Row, declared: Iterable[Any]) -> Features:
    """`from_config` gives a key's text or texts. `when_config` gives the key, if it is set."""
    features = Features({}, {})
    for feature in declared:
        if isinstance(feature, str):
            features.known[feature] = row.introduced
            continue
        for kind, key in feature.items():
            value, origin = row.get(config_path(key))
            if value is True or (kind == "when_config" and value and value is not MISSING):
                features.known[key] = origin
            elif kind == "from_config":
                for item in value if isinstance(value, list) else [value]:
                    if isinstance(item, Deferred):
                        features.unknown[key] = origin.of_value()
                    elif isinstance(item, str):
                        features.known[item] = origin.of_value()
    return features


def config_path(key: str) -> FieldPath:
    """The field that a declaration names, as `deny` or `tool_filter.deny`."""
    try:
        return "config", *parse_path(key)
    except ValueError:
        return "config", key


def overlap(one: FieldPath, other: FieldPath) -> bool:
    """Whether two fields are the same, or one holds the other."""
    return one[: len(other)] == other[: len(one)]
