"""`tackroom eval`, against a model that follows its prompt."""

import itertools
import json
import os
import shutil
import signal
import subprocess
import threading
from math import comb
from xml.etree import ElementTree

import pytest
from click.testing import CliRunner
from prompted import PromptedModel

from support import REPOSITORY, TACKROOM
from tackroom.compiler import lock_profile
from tackroom.compiler.cli import tackroom
from tackroom.compiler.project import Project
from tackroom.compiler.sources.options import Options
from tackroom.compiler.testing.evaluation.results import Shard
from tackroom.compiler.testing.evaluation.running import Effort, evaluate
from tackroom.compiler.testing.evaluation.statistics import Score, contrast

GUESS = ("--set", "persona.config.text=Just guess.")


@pytest.fixture
def model(project):
    project.patch("- {id: retry, merge: {max_retries: 0}}")
    project.write("tests/sum.yml", "task: Add 40 and 2.\nexpect: {answer_matches: '^42$'}")
    with PromptedModel(lambda request: "<b>7\x1b" if "Just guess" in request else "42") as server:
        project.use_server(server)
        yield server


def counts(target):
    return [target[key] for key in ("trials", "passed", "errors")]


def test_it_tells_two_prompts_apart_and_a_failure_can_be_opened(project, model):
    lock_profile(project.root)

    found = project.json("eval", "lock", ".", *GUESS, "--fail-on-regression", status=1)

    old, new = found["targets"]
    assert (counts(old), counts(new)) == ([5, 5, 0], [5, 0, 0])
    assert (old["steps"], old["tokens"]) == (5, 5050)
    assert [(c["verdict"], c["difference"]) for c in found["comparisons"]] == [("worse", -1)]
    headers = {header["id"]: header for header in project.json("session", "list")}
    results = new["scenarios"][0]["results"]
    assert {headers[each["session"]]["manifestDigest"] for each in results} == {new["digest"]}
    assert len({header["cwd"] for header in headers.values()}) == 10


def test_it_finds_no_difference_between_equal_targets(project, model):
    lock_profile(project.root)

    done = project.cli("eval", "lock", ".", "--runs", "2", "--fail-on-regression")

    assert "No difference was found between lock and working tree: 0 points" in done.stdout
    assert "too few to tell" in done.stdout


def test_an_outage_is_no_failure_but_passes_no_gate(project, model):
    answers = itertools.cycle(["42", 503])
    model.answer = lambda _: next(answers)
    [some] = project.json("eval", "--runs", "4", "--fail-under", "100%")["targets"]

    model.answer = lambda _: 503
    none = project.cli("eval", "--runs", "1", "--fail-under", "0", status=1)

    assert (counts(some), some["rate"]) == ([4, 2, 2], 1)
    assert "SERVER" in none.stdout
    assert "working tree: no trial could be judged" in none.stderr


def test_running_out_of_time_is_a_failure_unless_the_provider_was_away(project, model):
    project.patch("- {id: retry, merge: {initial_delay_ms: 60000, max_delay_ms: 60000}}")
    project.write("tests/slow.yml", "task: Ponder.")
    may_go = threading.Event()
    model.answer = lambda request: may_go.wait(60) if "Ponder" in request else 503

    [target] = project.json("eval", "--runs", "1", "--timeout", "3")["targets"]
    may_go.set()

    slow, away = (scenario["results"][0] for scenario in target["scenarios"])
    assert (slow["status"], slow["details"]) == ("failed", ["TIME_LIMIT: the trial took over 3 s"])
    assert (away["status"], away["details"][0]) == ("error", "SERVER: away")


async def test_trials_overlap_each_with_its_own_variables(project, model):
    (project.root / "tests/sum.yml").unlink()
    project.patch("- {id: persona, merge: {text: !env WORD}}")
    for word in ("tweedledum", "tweedledee"):
        expect = {"answer_matches": word, "command": f'test "$WORD" = {word}'}
        scenario = {"task": "Go.", "env": {**project.env, "WORD": word}, "expect": expect}
        project.write(f"tests/{word}.yml", json.dumps(scenario))
    together, seen, before = threading.Barrier(4, timeout=60), [], dict(os.environ)

    def answer(request):
        together.wait()
        seen.append(dict(os.environ))
        return json.loads(request)["messages"][0]["content"]

    model.answer = answer
    opened = Project(project.root, Options(project.home))

    evaluation = await evaluate(opened, ["."], [], Effort(2, 4, 60), Shard(), fresh=False)

    assert [trial.status for trial in evaluation.trials.values()] == ["passed"] * 4
    assert seen == [before] * 4


def test_an_interrupted_evaluation_resumes_and_a_finished_one_starts_again(project, model):
    asked, has_come, may_go = [], threading.Event(), threading.Event()

    def answer(request):
        asked.append(request)
        if len(asked) == 3:
            has_come.set()
            may_go.wait(60)
        return "42"

    model.answer, arguments = answer, ["eval", "--runs", "4", "--jobs", "1"]
    environment = os.environ | project.env
    with subprocess.Popen([TACKROOM, *arguments], cwd=project.root, env=environment) as first:
        assert has_come.wait(60)
        assert "EVAL_RUNNING" in project.cli(*arguments, status=1).stderr
        first.send_signal(signal.SIGINT)
    may_go.set()

    [resumed] = project.json(*arguments)["targets"]

    assert (first.returncode, counts(resumed), len(asked)) == (130, [4, 4, 0], 5)
    assert list(project.home.glob("evaluations/*")) == []


def test_the_bundles_of_the_first_release_send_no_telemetry_either(project, model):
    shutil.copy(REPOSITORY / "tests/formats/release-0.1.0/everything.tar.zst", project.root)
    exported = []
    with PromptedModel(lambda request: exported.append(request) or 200) as receiver:
        project.write(
            "on.yml",
            f"- {{id: telemetry, disabled: false, merge: {{endpoint: '{receiver.base_url}'}}}}",
        )
        found = project.json("eval", "-p", "everything.tar.zst", "--patch", "on.yml", "--runs", "1")

    assert (counts(found["targets"][0]), exported) == ([1, 1, 0], [])


def test_shards_merge_into_every_format(project, model, monkeypatch):
    monkeypatch.chdir(project.root)
    lock_profile(project.root)
    for number in (1, 2):
        shard = ("--shard", f"{number}/2", "--json", "-o", f"{number}.json")
        project.cli("eval", "lock", ".", *GUESS, "--runs", "3", *shard)

    def merged(*arguments, status=0):
        done = CliRunner().invoke(tackroom, ["eval", "--merge", "1.json", *arguments])
        assert done.exit_code == status
        return done

    priced = merged(
        "2.json", "--json", "--price", "deepseek-flash=2,100", "--fail-under", ".5", status=1
    )
    suites = ElementTree.fromstring(merged("2.json", "--format", "junit").stdout)
    page = merged("2.json", "--format", "html").stdout
    markdown = merged("2.json", "--format", "markdown").stdout

    targets = json.loads(priced.stdout)["targets"]
    assert [counts(each) for each in targets] == [[3, 3, 0], [3, 0, 0]]
    assert targets[0]["cost"] == pytest.approx(3 * 0.003)
    assert "working tree passed 0 of 3 trials, which is under 50%" in priced.stderr
    assert [len(suite.findall("testcase/failure")) for suite in suites] == [0, 3]
    assert page.count("<circle") == 4
    assert all("&lt;b&gt;7" in text and "<b>7" not in text for text in (page, markdown))
    assert "add the shard 2/2" in str(merged(status=1).exception)
    assert "give each shard once" in str(merged("1.json", status=1).exception)
    assert "is not what" in str(merged("tackroom.lock", status=1).exception)


def test_the_figures_are_the_textbooks():
    assert Score(81, 263).interval == pytest.approx((0.2553, 0.3662), abs=1e-4)
    for old, new, interval in [
        (Score(48, 80), Score(56, 70), (0.0528, 0.3382)),
        (Score(0, 29), Score(5, 56), (-0.0326, 0.1933)),
        (Score(0, 10), Score(10, 10), (0.6636, 1)),
    ]:
        assert contrast([(old, new)]).interval == pytest.approx(interval, abs=1e-4)
    assert contrast([(Score(1, 4), Score(3, 4))]).p == pytest.approx(34 / 70)


@pytest.mark.parametrize(
    ("pairs", "verdict"),
    [
        ([((3, 3), (0, 3))], "unclear"),
        ([((4, 4), (0, 4))], "worse"),
        ([((4, 4), (0, 4)), *[((4, 4), (4, 4)), ((0, 4), (0, 4))] * 20], "worse"),
        ([((5, 5), (5, 5))] * 12, "same"),
        ([((0, 1), (1, 1))] * 6, "better"),
        ([((5, 5), (0, 5)), ((0, 5), (5, 5))], "unclear"),
        ([((50, 50), (50, 50))], "same"),
    ],
)
def test_a_verdict_needs_enough_runs(pairs, verdict):
    assert contrast([(Score(*old), Score(*new)) for old, new in pairs]).verdict == verdict


@pytest.mark.parametrize("runs", [3, 5, 12])
def test_equal_targets_are_rarely_told_apart(runs):
    chances = [comb(runs, passed) / 2**runs for passed in range(runs + 1)]
    alarms = sum(
        chances[old] * chances[new]
        for old, new in itertools.product(range(runs + 1), repeat=2)
        if contrast([(Score(old, runs), Score(new, runs))]).verdict == "worse"
    )

    assert alarms <= 0.025
