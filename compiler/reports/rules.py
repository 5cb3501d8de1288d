"""What each code of a diagnostic means in general, as SARIF describes its rules."""

from tackroom.runtime.values import JsonObject

# From a code to what it means and what to do. Each result also has a hint of its own.
_RULES = {
    "ABSTRACT_PROFILE": ("The profile is only for extending.", "Choose one that extends it."),
    "AMBIGUOUS_PROFILE": (
        "A bare name means a folder here, and also a home or shipped profile.",
        "Write `./NAME` or `shipped:NAME`.",
    ),
    "AMBIGUOUS_PROVIDER": ("Several rows could serve one need.", "Choose one with `bind`."),
    "BUNDLE_EDITS_ROW": (
        "A bundle changes a row that it did not introduce.",
        "Read the change. Override it in the profile's patch if it is unwanted.",
    ),
    "DEPENDENCY_CYCLE": ("Rows wait for each other.", "Rebind or disable one of them."),
    "DIGEST_MISMATCH": (
        "A bundle's files are not those that were pinned.",
        "Find out why they changed. If that is intended, run `tackroom lock --upgrade`.",
    ),
    "DROPPED_KEYS": (
        "A whole `config` replaces keys that an earlier layer set.",
        "Use `merge` to keep them.",
    ),
    "DUPLICATE_BUNDLE": ("Two listed bundles have one name.", "Rename one, or list only one."),
    "DUPLICATE_PROFILE": ("Two profiles have one name.", "Change `name` in one of them."),
    "DUPLICATE_ROW": ("Two rows have one id.", "Rename one, or patch the first."),
    "DUPLICATE_TOOL": ("Two rows register one tool.", "Disable one, or rename its tool."),
    "EXTENDS_CYCLE": ("Profiles extend each other.", "Remove one of their `extends`."),
    "FETCH_FAILED": ("A bundle cannot be fetched.", "Check its address, and your access to it."),
    "INCLUDE_CYCLE": ("Policies include each other.", "Remove one of their `include`s."),
    "INVALID_CONFIG": (
        "A row's config does not fit its plugin's schema.",
        "`tackroom plugins` lists each plugin's keys.",
    ),
    "INVALID_LOCK": ("The lock is damaged, or was edited.", "Restore it, or run `tackroom lock`."),
    "INVALID_VALUE": ("A value is of the wrong kind.", "Write the kind that the message names."),
    "LITERAL_CREDENTIAL": (
        "A secret is written out in a file.",
        "Write `!env NAME` in its place, and revoke the secret if it was committed.",
    ),
    "LOCK_DRIFT": (
        "The lock is not what the sources compile to.",
        "Run `tackroom lock`, and commit the result.",
    ),
    "LOOSENED_GUARD": (
        "A layer disables, replaces or widens a guard.",
        "Take the change out, or seal the guard so that later layers cannot make it.",
    ),
    "MISSING_FILE": ("A `!path` names nothing that can ship.", "Mend the path, or add the file."),
    "MISSING_MODULE": ("An `entry` names a module that its bundle lacks.", "Mend the entry."),
    "MISSING_PROVIDER": (
        "No enabled row serves a need.",
        "Enable a provider, or disable the row that needs one.",
    ),
    "NAME_MISMATCH": (
        "An entry's `name` is not the plugin of its row.",
        "Mend the name. To swap the plugin, write `use`.",
    ),
    "NO_LOCK": ("The profile has no lock.", "Run `tackroom lock`, and commit the result."),
    "OFFLINE": ("A bundle is not in the store, and may not be fetched.", "Leave out --offline."),
    "NO_SUCH_ITEM": ("`drop` names an item that its list lacks.", "Mend the item, or delete it."),
    "OVERRIDDEN_PATCH": ("A later entry overrides all that this one sets.", "Delete one of them."),
    "POLICY_VIOLATION": (
        "A layer breaks a rule of the policy.",
        "Take the change out, or ask the policy's owner to change the rule.",
    ),
    "SEALED_BY_BUNDLE": (
        "A seal keeps a value that a bundle chose.",
        "State the value in the profile's patch.",
    ),
    "SECURITY_FROM_ENVIRONMENT": (
        "An environment variable decides how strict a guard is.",
        "Write the value itself, so that the lock holds it.",
    ),
    "SYNTAX": ("A file cannot be read as YAML or JSON.", "Mend it at the place that is shown."),
    "TOO_LARGE": ("The profile's files pass an archive's limits.", "Move the largest out."),
    "UNCOVERED_TOOL": (
        "A tool can do what the guards hold back from other tools.",
        "Deny the tool, or let it ask for approval.",
    ),
    "UNKNOWN_BUNDLE": ("A listed bundle cannot be found.", "Mend its source, or install it."),
    "UNKNOWN_KEY": ("A key has no meaning in its place.", "Mend its spelling, or delete it."),
    "UNKNOWN_PLUGIN": (
        "No listed bundle has the plugin that a row names.",
        "Mend the name, or list its bundle.",
    ),
    "UNKNOWN_ROW": (
        "An entry names a row that no earlier layer has.",
        "Mend the id, or mark the entry `optional: true`.",
    ),
    "UNKNOWN_TOOL": ("A list names a tool that no row registers.", "Mend the tool's name."),
    "UNSAFE_ARCHIVE": (
        "A fetched bundle cannot be unpacked safely and whole.",
        "Ask its publisher to mend what the message names.",
    ),
    "UNSAFE_PATH": ("A `!path` names something that cannot ship.", "Move it beside the patch."),
    "NEEDS_CYCLE": ("Bundles need each other.", "Remove one of those needs."),
    "NO_VERSION": ("No tag of a source fits its range.", "Change the range."),
    "VERSION_CONFLICT": ("No version of a bundle fits all who ask for it.", "Change a range."),
    "VERSION_MISMATCH": ("A bundle's tag and its own version differ.", "Ask its publisher."),
    "UNLOCKABLE": ("A package has no index that gives its hash.", "Publish it to one."),
    "UNLOCKED": ("The lock leaves something to the machine.", "Lock it, if it must not vary."),
    "UNPROBED": ("A row's tools are not recorded.", "Run `tackroom lock --probe`."),
    "UNRESOLVABLE": ("No set of packages meets the requirements.", "Change one of them."),
    "UNSUPPORTED_VERSION": (
        "The profile or its lock is for another version of tackroom.",
        "Install the version that the message names.",
    ),
    "UNUSED_ACCEPT": ("No finding matches an entry of `accept`.", "Delete the entry, or mend it."),
    "UNSUPPORTED_CAPABILITY": (
        "A need's providers lack the version or a feature that it asks for.",
        "Use a provider that has it.",
    ),
}


def sarif_rule(code: str) -> JsonObject:
    """A code that is not listed, such as one of a dialect's own, is described by its name."""
    title = code.replace("_", " ").capitalize()
    meaning, remedy = _RULES.get(
        code, (f"tackroom reports {code}.", "Follow the hint in each result's message.")
    )
    return {
        "id": code,
        "name": title.title().replace(" ", ""),
        "shortDescription": {"text": title},
        "fullDescription": {"text": meaning},
        "help": {"text": f"{meaning} {remedy}"},
    }
