"""The codes of the findings that a profile can accept.

A policy's violation and a literal credential are not among them.
"""

ACCEPTABLE = (
    "BUNDLE_EDITS_ROW",
    "LOOSENED_GUARD",
    "UNCOVERED_TOOL",
    "SECURITY_FROM_ENVIRONMENT",
    "OVERRIDDEN_PATCH",
    "SEALED_BY_BUNDLE",
    "DROPPED_KEYS",
    "UNKNOWN_TOOL",
    "VERSION_MISMATCH",
    "UNKNOWN_KEY",
    "NO_SUCH_ITEM",
    "UNSUPPORTED_CAPABILITY",
    "MISSING_MODULE",
    "NOT_CARRIED",
    "UNEXPANDED_VARIABLE",
)
