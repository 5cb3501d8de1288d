"""`tackroom bisect`, and the mixtures and the search behind it."""

import asyncio
import json
import random
import subprocess
import sys

import pytest
from prompted import PromptedModel

from support import TACKROOM, call, calls
from tackroom.compiler import lock_profile
from tackroom.compiler.project import Project
from tackroom.compiler.sources.options import Options
from tackroom.compiler.testing.bisection.changes import find_changes
from tackroom.compiler.testing.bisection.judges import Showing
from tackroom.compiler.testing.bisection.mixtures import Mixer
from tackroom.compiler.testing.bisection.running import find_culprits
from tackroom.compiler.testing.bisection.search import Search
from tackroom.compiler.testing.targets import compile_targets

WRITES = {
    "task": "Write it.",
    "replies": [calls(call("write", file_path="out.txt", content="42")), {"text": "Done."}],
    "expect": {"files": {"out.txt": "^42"}},
}
NOTES = """
from tackroom.runtime import plugin

@plugin
async def apply(config, scope):
    pass
"""


def sections(texts):
    """A patch with one line for each section of the prompt."""
    return "".join(
        f"- insert: [{{id: s{n}, name: base/prompt-section, config: {{text: {text}}}}}]\n"
        for n, text in enumerate(texts)
    )


def places(found):
    return [
        (each["subject"], each["layer"], each["file"], each["line"]) for each in found["culprits"]
    ]


def tree(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_one_bad_field_among_thirty_is_found_in_at_most_twelve_trials(project):
    project.write("tests/write.yml", json.dumps(WRITES))
    project.patch(sections(["old"] * 29))
    lock_profile(project.root)
    project.patch(sections(["new"] * 29) + "- {id: permissions, merge: {preset: read-only}}\n")
    before = tree(project.root)

    found = project.json("bisect", "lock", "--scenario", "write")

    assert places(found) == [("permissions.config.preset", "profile", "patch.yml", 30)]
    assert found["culprits"][0] in project.json("diff")["changes"]
    assert found["changes"] == 30 and found["trials"] <= 12
    assert tree(project.root) == before


def test_the_real_model_shows_two_changes_that_fail_only_together(project):
    project.write("tests/sum.yml", "task: Add.\nexpect: {answer_matches: '42'}")
    project.patch(sections(["old"] * 4))
    lock_profile(project.root)
    project.patch(sections(["bleach", "new", "ammonia", "new"]))

    with PromptedModel(
        lambda said: "7" if "bleach" in said and "ammonia" in said else "42"
    ) as model:
        project.use_server(model)
        found = project.json("bisect", "1", "--scenario", "sum", "--runs", "2")

    assert [(subject, line) for subject, _, _, line in places(found)] == [
        ("s0.config.text", 1),
        ("s2.config.text", 3),
    ]
    assert found["runs"] == 2 * found["trials"]


def test_a_command_is_given_each_mixture(project):
    project.patch(sections(["old"] * 2))
    lock_profile(project.root)
    project.patch(sections(["new", "wrong"]))
    command = f'! {TACKROOM} dump -p "$TACKROOM_MIXTURE" | grep wrong'

    done = project.cli("bisect", "lock", "--run", command)
    blind = project.cli("bisect", "lock", "--run", f"{sys.executable} -c 'exit(3)'", status=1)

    assert "~ field  s1.config.text  old -> wrong  profile patch.yml:2" in done.stdout
    assert "s0" not in done.stdout
    assert "lock fails too: the command exited with 3" in blind.stderr


def test_without_expectations_it_finds_what_changed_the_snapshot(project):
    project.write("tests/hello.yml", "task: Hello.\nreplies: [{text: Hello.}]")
    lock_profile(project.root)
    project.patch("- {id: loop, merge: {max_steps: 9}}\n- {id: tool-grep, disabled: true}")

    found = project.json("bisect", "lock", "--scenario", "hello")

    assert places(found) == [("tool-grep", "profile", "patch.yml", 2)]


@pytest.fixture
def eventful(project):
    """A lock, and a working tree with a change of every kind."""

    def state(source, default, extra):
        keys = {"limit": {"default": default}, "folder": {}, **extra}
        config = {"type": "object", "properties": keys, "additionalProperties": False}
        project.plugin("notes", source, config=config)

    state(NOTES, 1, {})
    project.write("bundles/acme/old.py", "")
    project.write("notes/a.md", "one\ntwo\n")
    project.patch("""
        - {id: notes, merge: {folder: !path notes}}
        - {id: loop, merge: {max_steps: 7}}
        - insert: [{id: gone, name: base/prompt-section, config: {text: gone}}]
    """)
    lock_profile(project.root)
    state(NOTES + "# broken\n", 2, {"fresh": {}, "quiet": {"default": True}})
    (project.root / "bundles/acme/old.py").unlink()
    project.write("notes/a.md", "one\nthree\n")
    project.profile("base", "headless", "titles", policy={"seal": ["loop"]})
    project.patch("""
        - {id: notes, merge: {folder: !path notes, fresh: 1}}
        - {id: model, merge: {provider: gemini}}
        - {id: store, use: base/sqlite-store}
        - {id: tool-grep, disabled: true}
        - insert:
            - id: team
              group: true
              config: [{id: inner, name: base/prompt-section, config: {text: inner}}]
    """)
    return Project(project.root, Options(project.home))


def test_no_change_gives_the_good_target_and_all_give_the_bad_one(eventful):
    good, bad = compile_targets(eventful, ["lock", "."])
    changes = find_changes(good, bad)
    mixer = Mixer(good, bad, changes, eventful.root)

    def meaning(compiled):
        lock = compiled.lock
        rows = [row._replace(provenance=None) for row in lock.rows]
        return rows, lock.boot_order, lock.files.digest, lock.bundles["acme"].digest, lock.policy

    assert meaning(mixer.mix(changes)) == meaning(bad)
    assert meaning(mixer.mix(())) == meaning(good)


def config_of(mixture, row):
    return mixture.manifest.rows[row].config


def code_of(mixture):
    return mixture.inputs.bundles["acme"].content.files


async def blamed(project, fails):
    """The places of the culprits, if mixtures fail as a function of them says."""

    async def judge(mixture):
        return Showing(0 if fails(mixture) else 1)

    judge.runs = 1
    found = await find_culprits(project, "lock", ".", judge)
    return [str(each.origin) for each in found.culprits]


async def test_each_kind_of_change_is_named_at_its_place(eventful):
    declared = "bundles/acme/bundle.yml:10"
    for fails, culprits in [
        (lambda m: b"three" in m.inputs.files["notes/a.md"], ["notes/a.md:2"]),
        (lambda m: "gone" not in m.manifest.rows, ["patch.yml:3"]),
        (lambda m: "gemini" in m.manifest.rows, ["patch.yml:2"]),
        (lambda m: "inner" in m.manifest.rows, ["patch.yml:8"]),
        (lambda m: config_of(m, "loop")["max_steps"] > 7, ["patch.yml:2"]),
        (lambda m: m.lock.policy.seal, ["profile.yml:10"]),
        (lambda m: b"broken" in code_of(m)["notes.py"], ["bundles/acme/notes.py:6"]),
        (lambda m: "old.py" not in code_of(m), ["bundles/acme/old.py:1"]),
        (lambda m: "quiet" in config_of(m, "notes"), [declared]),
        (lambda m: "fresh" in config_of(m, "notes"), [declared, "patch.yml:1"]),
    ]:
        assert await blamed(eventful, fails) == culprits


@pytest.mark.parametrize("folder", [".", "bundles/acme"])
async def test_the_bad_line_is_found_among_other_edits_to_a_prompt(project, folder):
    project.plugin("notes", NOTES)
    row = "- insert: [{id: rules, name: base/prompt-section, config: {file: !path rules.md}}]"
    project.write(f"{folder}/patch.yml", row)
    project.write(f"{folder}/rules.md", "a\nb\nc\nd\ne\nf\n")
    lock_profile(project.root)
    project.write(f"{folder}/rules.md", "new\nnew\na\nB\nguess\nD\ne\n")

    def fails(mixture):
        return any(
            b"guess" in each.files.get("rules.md", b"") for each in mixture.contents.values()
        )

    culprits = await blamed(Project(project.root, Options(project.home)), fails)

    assert culprits == [f"{folder}/rules.md:5".removeprefix("./")]


async def test_a_fetched_bundles_version_is_named_where_it_is_asked_for(project, tmp_path):
    def release(version):
        project.write(tmp_path / "kit/bundle.yml", f"name: kit\nversion: {version}")
        project.write(tmp_path / "kit/code.py", f"# {version}")
        for command in ("init", "add .", "commit -m Release", f"tag v{version}"):
            git = ["git", "-c", "user.name=A", "-c", "user.email=a@example.com", *command.split()]
            subprocess.run(git, cwd=tmp_path / "kit", check=True, capture_output=True)
        project.profile("base", "headless", {"git": str(tmp_path / "kit"), "rev": f"v{version}"})

    release("1.0.0")
    lock_profile(project.root)
    release("2.0.0")
    project.patch("- {id: loop, merge: {max_steps: 7}}")

    opened = Project(project.root, Options(project.home))
    culprits = await blamed(opened, lambda mixture: mixture.lock.bundles["kit"].version > "2")

    assert culprits == ["profile.yml:6"]


def search(size, fails, compiles=lambda _: True):
    tried = set()

    async def trial(chosen):
        if not compiles(chosen):
            return None
        tried.add(chosen)
        return fails(chosen)

    return asyncio.run(Search(compiles, trial).culprits(range(size))), tried


@pytest.mark.parametrize("culprit", range(30))
def test_halving_takes_few_trials_wherever_the_culprit_is(culprit):
    found, tried = search(30, lambda chosen: culprit in chosen)

    assert found == [culprit]
    assert len(tried) <= 6


@pytest.mark.parametrize("seed", range(40))
def test_the_search_gives_the_culprits_with_just_what_they_need(seed):
    chance = random.Random(seed)
    culprits = set(chance.sample(range(20), chance.randint(1, 3)))
    a, b, c, d, e = chance.sample(range(20), 5)
    needs = {a: b, b: c, d: e, e: d}
    wanted = set(culprits)
    for _ in needs:
        wanted |= {needs[each] for each in wanted & needs.keys()}

    found, _ = search(
        20, culprits.issubset, lambda chosen: all(needs[n] in chosen for n in chosen & needs.keys())
    )

    assert found == sorted(wanted)
