"""Bundles with ranges of versions, and bundles that need others."""

import json
import shutil

import pytest
import yaml

from tackroom.compiler import check_lock, lock_profile, read_lock
from tackroom.runtime import TackroomError


class Publisher:
    """Keeps a repository for each bundle. A release inserts a row of the bundle's name."""

    def __init__(self, folder, repository_at):
        self._folder, self._repository_at, self._repositories = folder, repository_at, {}

    def repository(self, name):
        if name not in self._repositories:
            self._repositories[name] = self._repository_at(self._folder / f"{name}.git")
        return self._repositories[name]

    def source(self, name, version=None, **keys):
        ranged = {"version": version} if version else {}
        return {"git": self.repository(name).url, **ranged, **keys}

    def need(self, name, version=None):
        return {"name": name, **self.source(name, version)}

    def release(self, name, version, *needs, tag=None, folder="", text="Hello."):
        files = bundle_files(name, version, needs, text)
        files = {folder + path: content for path, content in files.items()}
        self.repository(name).commit(files, tag=tag or f"v{version}")

    def vanish(self):
        for repository in self._repositories.values():
            shutil.rmtree(repository.folder)


def bundle_files(name, version="1.0.0", needs=(), text="Hello."):
    row = {"id": name, "name": "base/prompt-section", "config": {"text": text}}
    return {
        "bundle.yml": yaml.safe_dump({"name": name, "version": version, "needs": list(needs)}),
        "patch.yml": yaml.safe_dump([{"insert": [row]}]),
    }


def write_bundle(project, name, version="1.0.0", *needs):
    for file, text in bundle_files(name, version, needs).items():
        project.write(f"bundles/{name}/{file}", text)
    return {"path": f"bundles/{name}"}


@pytest.fixture
def publisher(tmp_path, repository_at):
    return Publisher(tmp_path, repository_at)


def locked(project, **options):
    """The bundles after the shipped two, in order, each with its version."""
    bundles = lock_profile(project.root, **options).manifest.bundles.values()
    return [f"{each['name']} {each['version']}" for each in bundles][2:]


def problem_of(project):
    [problem] = project.compile().diagnostics
    return problem


def test_an_update_is_seen_reviewed_and_taken(project, publisher):
    publisher.release("kb", "1.0.0")
    publisher.release("acme", "1.0.0", publisher.need("kb", ">=1,<2"), "skills")
    project.write(
        "profile.yml",
        f"""
        name: acme-agent
        bundles:
          - base
          - headless
          - git: {publisher.repository("acme").url}  # Ours.
            version: ">=1,<2"  # Ask before 2.
        """,
    )
    assert locked(project) == ["kb 1.0.0", "skills 1.0.0", "acme 1.0.0"]
    publisher.release("kb", "1.3.0")
    publisher.release("kb", "2.0.0")
    publisher.release("acme", "1.1.0", publisher.need("kb", ">=1.2,<2"), text="Be brief.")
    publisher.release("acme", "2.0.0", publisher.need("kb", ">=2"), text="Share everything.")
    assert not check_lock(project.root).changed

    versions = {each["name"]: each for each in project.json("outdated")["bundles"]}
    assert [versions["acme"][key] for key in ("present", "fitting", "newest")] == [
        *("1.0.0", "1.1.0", "2.0.0")
    ]
    assert (versions["kb"]["fitting"], versions["base"]["outdated"]) == ("1.3.0", False)

    upgraded = project.cli("lock", "--upgrade")
    assert "1.0.0 -> 1.1.0" in upgraded.stdout and "1.0.0 -> 1.3.0" in upgraded.stdout
    assert "acme stays at 1.1.0, and there is 2.0.0: run `tackroom bundle update" in upgraded.stderr

    before = (project.root / "profile.yml").read_text()
    project.cli("bundle", "update", "acme")
    assert (project.root / "profile.yml").read_text() == before.replace(">=1,<2", ">=2.0.0,<3")
    assert "Share everything." in project.cli("diff").stdout
    assert locked(project) == ["kb 2.0.0", "acme 2.0.0"]

    archive = project.json("build")["path"]
    publisher.vanish()
    project.cli("verify", archive)
    assert not check_lock(project.root).changed
    tree = project.cli("bundle", "list", "-p", archive).stdout.splitlines()
    assert [line[:8].rstrip() for line in tree[-2:]] == ["  acme", "    kb"]


def test_why_names_each_line_that_asks_for_a_bundle(project, publisher):
    publisher.release("kb", "1.0.0")
    one = write_bundle(project, "one", "1.0.0", "kb")
    two = write_bundle(project, "two", "1.0.0", publisher.need("kb", ">=1"), "one")
    project.profile("base", "headless", two, one)

    assert locked(project) == ["kb 1.0.0", "one 1.0.0", "two 1.0.0"]
    asked = project.json("why", "bundle:kb")["asked_by"]
    assert [tuple(each.values()) for each in asked] == [
        ("bundle:one", None, "bundles/one/bundle.yml", 3),
        ("bundle:two", ">=1", "bundles/two/bundle.yml", 3),
    ]
    assert "profile.yml:6" in project.cli("why", "bundle:kb").stdout
    assert "it comes from bundle:one" in project.cli("bundle", "remove", "kb", status=1).stderr


def test_an_earlier_version_is_taken_where_the_highest_cannot_be(project, publisher):
    for version in ("1.0.0", "2.0.0", "2.1.0rc1", "10.0.0"):
        publisher.release("kb", version)
    publisher.release("acme", "1.0.0", publisher.need("kb", "<3"))
    publisher.release("acme", "1.1.0", publisher.need("kb", ">=10"))
    project.profile(
        "base", "headless", publisher.source("acme", ">=1"), publisher.source("kb", "<5")
    )

    assert locked(project) == ["kb 2.0.0", "acme 1.0.0"]
    said = project.cli("lock", "--upgrade", "acme").stderr
    assert "there is 1.1.0: its range admits that, but what it needs does not fit" in said


def test_upgrading_one_bundle_moves_another_only_if_it_must(project, publisher):
    sources = [publisher.source(name, ">=1") for name in ("kb", "acme", "other")]
    for name in ("kb", "acme", "other"):
        publisher.release(name, "1.0.0")
    project.profile("base", "headless", *sources)
    locked(project)
    for name in ("kb", "other"):
        publisher.release(name, "1.1.0")
    publisher.release("acme", "1.1.0", {"name": "kb", "version": ">=1.1"})

    assert locked(project, upgrade=["acme"]) == ["kb 1.1.0", "acme 1.1.0", "other 1.0.0"]


def test_the_profiles_own_entry_wins_if_it_fits(project, publisher):
    acme = write_bundle(project, "acme", "1.0.0", publisher.need("kb", ">=1,<2"))
    project.profile("base", "headless", acme, write_bundle(project, "kb", "1.5.0"))
    assert locked(project) == ["kb 1.5.0", "acme 1.0.0"]

    write_bundle(project, "kb", "2.0.0")
    problem = problem_of(project)

    assert problem.code == "VERSION_CONFLICT" and "bundles/kb has 2.0.0" in problem.hint
    assert [(note.message.partition(" from")[0], str(note.origin)) for note in problem.related] == [
        ("profile lists kb", "profile.yml:7"),
        ("acme 1.0.0 needs kb >=1,<2", "bundles/acme/bundle.yml:3"),
    ]


def test_two_sources_for_one_name_are_a_conflict(project, publisher):
    publisher.release("kb", "1.0.0")
    write_bundle(project, "kb")
    one = write_bundle(project, "one", "1.0.0", publisher.need("kb"))
    two = write_bundle(project, "two", "1.0.0", {"name": "kb", "path": "../kb"})
    project.profile("base", "headless", one, two)

    assert "needed from different sources" in problem_of(project).message


def test_a_cycle_shows_who_needs_whom(project):
    write_bundle(project, "two", "1.0.0", "one")
    one = write_bundle(project, "one", "1.0.0", {"name": "two", "path": "../two"})
    project.profile("base", "headless", one)

    problem = problem_of(project)

    assert problem.message == "bundles need each other: one -> two -> one"
    assert [note.message for note in problem.related] == ["one needs two", "two needs one"]


@pytest.mark.parametrize(
    ("need", "words"),
    [
        ("skils", "did you mean 'skills'?"),
        ({"name": "skills", "version": ">=2"}, "has 1.0.0"),
        ({"name": "skills", "version": "^1.2"}, 'write ">=1.2,<2"'),
        ({"name": "kb", "path": "../other"}, "holds the bundle 'other', and not 'kb'"),
        ({"name": "kb", "path": "../absent"}, "there is no folder"),
        ({"name": "kb", "rev": "v1"}, "a source is exactly one of"),
        ({"name": "kb", "git": "../absent.git", "version": ">=1"}, "cannot list the tags"),
    ],
)
def test_a_need_that_cannot_be_met_is_an_error_in_its_bundle(project, need, words):
    write_bundle(project, "other")
    project.profile("base", "headless", write_bundle(project, "acme", "1.0.0", need))

    problem = problem_of(project)

    assert words in f"{problem.message} {problem.hint}"
    assert problem.origin.source.label == "bundles/acme/bundle.yml"


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"version": ">=3"}, "it has 2.0.0, 1.0.0"),
        ({"version": "1.0"}, 'write ">=1.0,<2", or "==1.0"'),
        ({"version": "~1.1"}, 'write "~=1.1.0", or "==1.1"'),
        ({"version": ">=1", "rev": "main"}, "exclude each other"),
    ],
)
def test_a_range_that_gives_nothing_says_what_would(project, publisher, keys, words):
    for version in ("1.0.0", "2.0.0"):
        publisher.release("kb", version)
    project.profile("base", "headless", publisher.source("kb", **keys))

    problem = problem_of(project)

    assert words in f"{problem.message} {problem.hint}" and problem.origin.line


@pytest.mark.parametrize("source", [{"path": "../kb"}, {"path": "/etc"}, {"git": "../kb.git"}])
def test_a_fetched_bundle_cannot_name_a_path_outside_itself(project, publisher, source):
    publisher.repository("acme").commit({f"kb/{n}": t for n, t in bundle_files("kb").items()})
    publisher.release("acme", "1.0.0", {"name": "kb", **source}, folder="acme/")
    project.profile("base", "headless", publisher.source("acme", ">=1", subdir="acme"))

    assert problem_of(project).code == "UNSAFE_PATH"


def test_a_bundle_from_a_server_cannot_name_a_repository_on_this_machine(
    project, publisher, server
):
    publisher.release("kb", "1.0.0")
    server.publish(bundle_files("acme", needs=[publisher.need("kb")]))
    project.profile("base", "headless", {"url": server.url})

    assert problem_of(project).code == "UNSAFE_PATH"


def test_a_bundle_inside_a_fetched_one_moves_with_it(project, publisher):
    for version in ("1.0.0", "1.1.0"):
        inner = {f"kb/{name}": text for name, text in bundle_files("kb", version).items()}
        publisher.repository("acme").commit(inner)
        publisher.release("acme", version, {"name": "kb", "path": "kb"})
        project.profile("base", "headless", publisher.source("acme", ">=1"))

        assert locked(project, upgrade=["acme"]) == [f"kb {version}", f"acme {version}"]


def test_the_policy_binds_a_need_before_any_fetch(project, server):
    acme = write_bundle(project, "acme", "1.0.0", {"name": "kb", "url": server.url})
    git = write_bundle(project, "git", "1.0.0", {"name": "x", "git": server.url, "version": ">1"})
    for bundle in (acme, git):
        project.profile(
            "base", "headless", bundle, policy={"allow": {"sources": ["https://ours/*"]}}
        )

        assert problem_of(project).code == "POLICY_VIOLATION"
    assert not server.requests


def test_a_folders_own_tags_count_in_a_repository_of_many(project, publisher):
    publisher.release("kb", "1.0.0", tag="kb/v1.0.0", folder="bundles/kb/")
    publisher.release("kb", "1.2.0", tag="kb-v1.2.0", folder="bundles/kb/")
    publisher.repository("kb").commit({"README.md": "All of them."}, tag="v1.9.0")
    project.profile("base", "headless", publisher.source("kb", "<2", subdir="bundles/kb"))

    assert locked(project) == ["kb 1.2.0"]
    assert not project.compile().diagnostics


def test_a_tag_that_belies_its_bundle_is_warned_of(project, publisher):
    publisher.release("kb", "1.0.0", tag="v1.1.0")
    project.profile("base", "headless", publisher.source("kb", ">=1"))

    assert (problem_of(project).code, project.compile().ok) == ("VERSION_MISMATCH", True)


def test_a_descendant_narrows_an_ancestors_range_and_ancestors_have_ranges(project, publisher):
    for version in ("1.0.0", "1.1.0", "1.2.0"):
        publisher.release("kb", version)
        listed = ["base", "headless", publisher.source("kb", ">=1")]
        profile = {"name": "org", "version": version, "bundles": listed}
        publisher.repository("org").commit({"profile.yml": json.dumps(profile)}, tag=version)
    project.profile(publisher.source("kb", "<1.2"), extends=[publisher.source("org", "<1.1")])

    assert locked(project) == ["kb 1.1.0"]
    assert project.json("outdated")["ancestors"] == [
        {"name": "org", "present": "1.0.0", "fitting": "1.0.0", "newest": "1.2.0", "outdated": True}
    ]
    project.cli("verify", project.json("build")["path"])


def test_a_bundle_in_the_place_of_an_ancestors_need_cannot_change_what_that_seals(project):
    write_bundle(project, "kb")
    write_bundle(project, "acme", "1.0.0", {"name": "kb", "path": "../kb"})
    listed = ["base", "headless", {"path": "../bundles/acme"}]
    org = {"name": "org", "bundles": listed, "policy": {"seal": ["model.config.model"]}}
    project.write("org/profile.yml", json.dumps(org))
    project.write("team/bundle.yml", "{name: kb, version: 1.0.0}")
    project.write("team/patch.yml", "- {id: model, merge: {model: theirs}}")
    project.profile({"path": "team"}, extends=["org"])

    assert problem_of(project).code == "POLICY_VIOLATION"


@pytest.mark.parametrize(
    ("written", "flags", "after"),
    [
        ("{git: URL, rev: v1.0.0}", [], "{git: URL, rev: v2.0.0}"),
        ("{git: URL, rev: main}", ["--to", "1.0"], '{git: URL, version: "==1.0.0"}'),
        ("{git: URL}", ["--to", "v1.1.0"], '{git: URL, version: ">=1.1.0,<2"}'),
        ("git: URL  # Ours.", ["--to", "<2"], 'git: URL  # Ours.\n  version: "<2"'),
    ],
)
def test_update_rewrites_only_the_version(project, publisher, written, flags, after):
    for version in ("1.0.0", "1.1.0", "2.0.0"):
        publisher.release("kb", version)
    url, path = json.dumps(publisher.repository("kb").url), project.root / "profile.yml"

    def profile(item):
        text = f"name: a\nbundles:\n- base\n- {item}\n- headless\n".replace("URL", url)
        return text.replace("\n", "\r\n").encode()

    path.write_bytes(profile(written))
    project.cli("bundle", "update", "kb", *flags)
    assert path.read_bytes() == profile(after)


def test_an_update_that_would_conflict_changes_nothing(project, publisher):
    for version in ("1.0.0", "2.0.0"):
        publisher.release("kb", version)
    project.profile("base", write_bundle(project, "acme", "1.0.0", {"name": "kb", "version": "<2"}))
    project.cli("bundle", "add", publisher.repository("kb").url, "--version", "1.0")
    before = (project.root / "profile.yml").read_text()

    assert "acme 1.0.0 needs kb <2" in project.cli("bundle", "update", "kb", status=1).stderr
    assert "it has 2.0.0" in project.cli("bundle", "update", "kb", "--to", "3", status=1).stderr
    assert (project.root / "profile.yml").read_text() == before


def test_offline_a_range_is_met_from_what_was_last_seen(project, publisher):
    publisher.release("kb", "1.0.0")
    project.profile("base", "headless", publisher.source("kb", ">=1"))
    with pytest.raises(TackroomError, match="OFFLINE"):
        locked(project, offline=True)
    project.compile()
    publisher.vanish()

    assert locked(project, offline=True) == ["kb 1.0.0"]
    assert read_lock(project.root).bundles["kb"]["source"]["rev"] == "v1.0.0"


def test_a_missing_providers_hint_names_a_bundle_beside_the_profile(project):
    project.plugin("asker", "", requires={"tickets": {}})
    plugins = {"desk": {"entry": "desk:apply", "provides": {"tickets": {}}}}
    project.write(
        "bundles/desk/bundle.yml",
        json.dumps({"name": "desk", "version": "1.0.0", "plugins": plugins}),
    )

    assert "`tackroom bundle add bundles/desk`" in problem_of(project).hint


@pytest.mark.parametrize("item", ["git: x\n  version: >=1,<2", "{git: x, version: >=1,<2}"])
def test_a_range_without_quotes_is_told_to_take_them(project, item):
    project.write("profile.yml", f"name: a\nversion: 1.0.0\nbundles:\n- {item}\n")

    assert problem_of(project).hint == 'put the range in quotes: ">=1,<2"'
