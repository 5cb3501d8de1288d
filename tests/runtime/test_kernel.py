import asyncio
import logging

import pytest

from tackroom.runtime import Broadcast, Parallel, Registry, Serial, TackroomError, Waterfall

TRACED = """
from tackroom.runtime import plugin

@plugin
async def apply(config, scope):
    trace = scope.home / "trace"
    def say(word):
        trace.open("a").write(f"{word} {scope.row.id}\\n")
    for key in scope.row.declaration.get("provides", ()):
        scope.provide(key, config)
    say("up")
    yield
    say("down")
"""


@pytest.fixture
def project(project):
    project.profile()
    return project


def trace(project):
    return (project.home / "trace").read_text().splitlines()


async def test_rows_load_in_boot_order_and_unload_in_reverse(project):
    project.plugin("user", TRACED, requires={"db": {}})
    project.plugin("db", TRACED, provides={"db": {}})
    async with project.boot():
        assert trace(project) == ["up db", "up user"]
    assert trace(project)[2:] == ["down user", "down db"]


async def test_only_mounts_just_what_one_service_needs(project):
    project.plugin("db", TRACED, provides={"db": {}})
    project.plugin("other", "raise SystemExit")
    async with project.boot(only=["db"]):
        assert trace(project) == ["up db"]


@pytest.mark.parametrize(
    ("body", "declared", "said"),
    [
        ("raise ValueError('no')", {}, "ValueError: no"),
        ("pass", {"provides": {"x": {}}}, "did not provide 'x'"),
        ("scope.provide('x', 1)", {}, "without declaring it"),
        ("scope.get('db', object)", {}, "without declaring it"),
        ("pass", {"dependencies": ["no-such-package>=3"]}, "pip install 'no-such-package>=3'"),
    ],
)
async def test_a_row_that_fails_is_named_and_the_rest_is_unloaded(project, body, declared, said):
    project.plugin("db", TRACED, provides={"db": {}})
    source = f"from tackroom.runtime import plugin\n@plugin\nasync def apply(config, scope): {body}"
    project.plugin("bad", source, **declared)
    with pytest.raises(
        TackroomError, match=r"row 'bad' \(acme/bad, introduced by bundle:acme\)"
    ) as caught:
        async with project.boot():
            pass
    assert said in str(caught.value)
    assert trace(project) == ["up db", "down db"]


async def test_references_resolve_at_boot_with_their_types_checked(project, monkeypatch):
    kinds = {"n": "integer", "on": "boolean", "text": "string", "spare": "integer"}
    schema = {
        "additionalProperties": True,
        "properties": {k: {"type": t} for k, t in kinds.items()},
    }
    project.plugin("db", TRACED, provides={"db": {}}, config=schema)
    project.write("data/a.txt", "a")
    project.patch("""
        - id: db
          config: {n: !env N, on: !env ON, text: !env N, spare: !env [UNSET, 4],
                   paths: [!home x, !cwd ., !path data]}
    """)
    monkeypatch.setenv("N", "12")
    monkeypatch.setenv("ON", "false")
    async with project.boot() as app:
        [copy] = project.home.glob("store/*/data")
        paths = [str(project.home / "x"), str(project.workspace), str(copy)]
        assert app.get("db", dict) == {
            "n": 12,
            "on": False,
            "text": "12",
            "spare": 4,
            "paths": paths,
        }

    monkeypatch.setenv("N", "a-secret")
    assert "$N does not fit" in (said := project.run(status=1).stderr)
    assert "a-secret" not in said
    monkeypatch.delenv("N")
    assert "config.n reads $N, which is not set" in project.run(status=1).stderr


def test_a_distribution_without_a_front_end_says_so(project):
    assert "has no front end" in project.run("task", status=1).stderr


async def test_boot_runs_the_hashed_bytes_and_not_what_is_on_disk_later(project):
    source = """
        from tackroom.runtime import plugin

        def late():
            from .lib.word import W
            return W

        @plugin
        async def apply(config, scope):
            scope.provide("late", late)
    """
    project.plugin("late", source, provides={"late": {}})
    project.write("bundles/acme/lib/word.py", "W = 'hashed'")
    async with project.boot() as app:
        project.write("bundles/acme/lib/word.py", "W = 'edited'")
        assert app.get("late", object)() == "hashed"
    assert not list(project.root.rglob("__pycache__"))


async def test_disposal_is_newest_first_survives_failures_and_happens_once(
    project, caplog, monkeypatch
):
    monkeypatch.setattr(logging.getLogger("tackroom"), "propagate", True)
    async with project.boot() as app:
        scope, undone = app.scope.child(), []

        async def slow():
            await asyncio.sleep(0)
            undone.append("slow")

        scope.effect(lambda: undone.append("first"))
        scope.effect(lambda: scope.effect(print))
        scope.defer(slow)
        task = scope.spawn(asyncio.Event().wait())
        await asyncio.gather(scope.dispose(), scope.dispose())

    assert (undone, task.cancelled()) == (["slow", "first"], True)
    assert "while unloading" in caplog.text


async def test_the_nearest_name_wins_and_a_stale_undo_spares_its_successor(project):
    project.patch("- insert: [{id: preset, group: true}]")
    async with project.boot() as app:
        names, inner, sibling = (
            Registry("thing"),
            app.scope.child(group="preset"),
            app.scope.child(),
        )
        names.add(app.scope, "a", "global")
        stale = names.add(inner, "a", "old")
        with pytest.raises(TackroomError, match="already has a thing"):
            names.add(inner, "a", "clash")
        stale.undo()
        names.add(inner, "a", "new")
        stale.undo()
        assert [names.visible(s)["a"].value for s in (inner, sibling)] == ["new", "global"]
        await inner.dispose()
        assert names.visible(inner)["a"].value == "global"


async def test_each_kind_of_hook_calls_its_listeners_as_it_promises(project):
    async with project.boot() as app:
        scope, heard = app.scope.child(), []
        wrap, shout, each, together = Waterfall("w"), Broadcast("b"), Serial("s"), Parallel("p")

        async def hear(value):
            await asyncio.sleep(0)
            heard.append(value)

        async def fail(value):
            raise ValueError(value)

        app.scope.on(wrap, lambda value, proceed: f"a({proceed(value + 1)})")
        scope.on(wrap, lambda value, proceed: f"b({proceed(value)})", prepend=True)
        assert (wrap.run(scope, 0, str), wrap.run(app.scope, 0, str)) == ("b(a(1))", "a(1)")

        scope.on(shout, lambda value: 1 / 0)
        scope.on(shout, heard.append)
        shout.run(scope, "broadcast")
        for hook in (each, together):
            scope.on(hook, fail)
            scope.on(hook, hear)
            with pytest.raises(ValueError, match=hook.name):
                await hook.run(scope, hook.name)
        assert heard == ["broadcast", "p"]
