"""The shipped distributions, bundles and plugins, with their row ids and config keys."""

from pathlib import Path

from driving import report, write

import tackroom.compiler


def facts():
    plugins = report("plugins")
    for plugin in plugins:
        subject = f"plugin {plugin['name']}"
        yield subject, "is shipped"
        for tool in plugin["tools"]:
            yield subject, f"has the tool {tool}"
        for service, offer in plugin["provides"].items():
            yield subject, f"provides {service}"
            for feature in offer.get("features", ()):
                yield subject, f"provides {service} with {feature}"
        yield from of_schema(f"{subject} config", plugin["config"] or {})

    for folder in (Path(tackroom.compiler.__file__).parent.parent / "distros").iterdir():
        if (folder / "profile.yml").is_file():
            for row in report(f"audit -p {folder.name}")["plugins"]:
                yield f"distribution {folder.name}", describe(row)

    others = sorted({plugin["name"].split("/")[0] for plugin in plugins} - {"base"})
    write("profile.yml", {"name": "everything", "bundles": ["base", *others]})
    write("patch.yml", [{"id": name, "disabled": True} for name in ("acp", "chat", "web")])
    for row in report("audit")["plugins"]:
        yield row["introduced_by"]["layer"], describe(row)


def describe(row):
    place = f" in the group {row['parent']}" if row["parent"] else ""
    return f"has the row {row['id']}{place}, a {row['plugin']}"


def of_schema(subject, schema):
    types = schema.get("type", [])
    for name in [types] if isinstance(types, str) else types:
        yield subject, f"may be of type {name}"
    for choice in schema.get("enum", ()):
        yield subject, f"may be {choice!r}"
    properties = schema.get("properties", {})
    for key in schema.get("required", ()):
        if "default" not in properties.get(key, {}):
            yield subject, f"requires {key}"
    for key, inner in properties.items():
        yield subject, f"has {key}"
        yield from of_schema(f"{subject}.{key}", inner)
    for keyword, suffix in (("items", "[]"), ("additionalProperties", ".*")):
        if isinstance(schema.get(keyword), dict):
            yield from of_schema(subject + suffix, schema[keyword])
    for option in (*schema.get("anyOf", ()), *schema.get("oneOf", ())):
        yield from of_schema(subject, option)
