"""Each check of the contract suites fails a provider that has the fault that it looks for."""

import json
from pathlib import Path

import pytest

from tackroom.compiler import testing
from tackroom.compiler.authoring.scaffold import bundle_files
from tackroom.runtime import TackroomError

# A part of a check's name, and an edit that breaks the scaffolded store.
STORE_FAULTS = {
    "come_back_exactly": ("dumps(event.to_json())", "dumps(event.to_json(), sort_keys=True)"),
    "appears_with_its_first_batch": ('if await self._lines(header["id"]):', "if False:"),
    "goes_on_after_reopening": ("ORDER BY position", "ORDER BY CAST(position AS TEXT)"),
    "any_text_is_an_id": ("json.dumps(session_id)", "json.dumps(session_id.lower())"),
    "missing_session": ("if not await self._lines(session_id):", "if False:"),
    "excludes_other_writers": ("if not self._lock.is_locked:", "if False:"),
    "another_process": ("}.lock", "}.{__import__('os').getpid()}.lock"),
    "deleted_session": (
        'WHERE session = ?", key_of',
        'WHERE position < 0 AND session = ?", key_of',
    ),
    "out_of_sequence": ("check_batch(events,", "check_batch(events[:1],"),
    "cancelled_open": ("owner.callback(lock.release)", "vars(self)[object()] = lock"),
    "newer_version": ("if version != SESSION_VERSION:", "if False:"),
    "first_manifest": ("INSERT OR IGNORE", "REPLACE"),
    "written_at_the_same_time": ("{key_of(session_id)}.lock", "all.lock"),
    "long_session": ("ORDER BY position", "ORDER BY position LIMIT 1000"),
    "large_event": ("dumps(event.to_json())", "dumps(event.to_json())[:65535]"),
    "refused_create": (
        "raise store_faults.already_exists(",
        "self.held = on_failure.pop_all(); raise store_faults.already_exists(",
    ),
    "manifest_outlives": (
        '    scope.provide("store"',
        '    await Database(folder / "sessions.db").execute("DELETE FROM manifests")\n'
        '    scope.provide("store"',
    ),
    "agent_resumes": ("for event in events]", "for event in events if not event.ignorable]"),
}

# An adapter that passes base's DeepSeek adapter on, and an edit that breaks it.
ADAPTER = """
import asyncio

from tackroom.runtime import plugin


class Relay:
    def __init__(self, inner):
        self.inner, self.route = inner, inner.route

    async def stream(self, request):
        async for chunk in self.inner.stream(request):
            reason, block = chunk.get("reason", {}), chunk.get("block", {})
            yield chunk


@plugin
async def apply(config: object, scope):
    scope.provide("adapter", Relay(scope.get("adapter", object)))
"""
DECLARATION = {
    "entry": "relay:apply",
    "provides": {"adapter": {"features": ["relay"]}},
    "requires": {"adapter": {"features": ["deepseek"]}},
}
PASS_ON, STREAM = "yield chunk", "self.inner.stream(request)"
ADAPTER_FAULTS = {
    "text_arrives": (PASS_ON, "if chunk.get('text') != 'Hé': yield chunk"),
    "reasoning": (PASS_ON, "if chunk.get('index') != 0: yield chunk"),
    "tool_calls": (PASS_ON, "yield {**chunk, 'block': {**block, 'id': 'same'}}"),
    "resumed_conversation": (STREAM, "self.inner.stream(request._replace(system=''))"),
    "a_refusal": (PASS_ON, "reason.get('failure', {}).pop('providerRetryAfterMs', 0); yield chunk"),
    "broken_reply": (PASS_ON, "yield {**chunk, 'reason': {'kind': 'stop'}}"),
    "ends_in_good_order": (  # It still fails when the server hangs up.
        PASS_ON,
        "yield {**chunk, 'reason': {'kind': 'stop'}} if 'broke off' in str(reason) else chunk",
    ),
    "is_down": (PASS_ON, "if not reason.get('failure'): yield chunk"),
    "cancelled_half_way": (
        f"async for chunk in {STREAM}",
        f"for chunk in [c async for c in {STREAM}]",
    ),
    "same_time": (PASS_ON, "yield vars(self).setdefault(chunk['type'], chunk) if block else chunk"),
}


def checks_of(suite):
    return [name for name in dir(suite) if name.startswith("test_")]


def check_named(suite, part):
    [name] = [name for name in checks_of(suite) if part in name]
    return getattr(suite, name)


def edited(text, edit):
    assert text.count(edit[0]) == 1
    return text.replace(*edit)


class EditedStore(testing.StoreContract):
    plugin = "acme/store"

    def __init__(self, edit):
        self.files = bundle_files(Path("acme"), "store")
        self.files["store.py"] = edited(self.files["store.py"], edit)

    def configure(self, project):
        for name, text in self.files.items():
            project.write(f"acme/{name}", text)
        project.profile("base", project.root / "acme")


class Relayed(testing.AdapterContract):
    plugin = "acme/relay"
    source = ADAPTER

    def configure(self, project, base_url):
        bundle = {"name": "acme", "version": "1.0.0", "plugins": {"relay": DECLARATION}}
        project.write("acme/bundle.yml", json.dumps(bundle))
        project.write("acme/relay.py", self.source)
        project.profile("base", project.root / "acme")
        project.patch(f"""
            - insert: [{{id: relay, name: acme/relay}}]
            - {{id: deepseek, merge: {{base_url: "{base_url}", api_key: test-key}}}}
            - {{id: model, merge: {{provider: relay}}}}
        """)


class TestTheRelayUnbroken(Relayed):
    pass


def test_every_check_has_a_broken_provider():
    assert len(STORE_FAULTS) == len(checks_of(testing.StoreContract))
    assert len(ADAPTER_FAULTS) == len(checks_of(testing.AdapterContract))


@pytest.mark.parametrize("part", STORE_FAULTS)
def test_a_broken_store_fails(part, tmp_path):
    check = check_named(EditedStore(STORE_FAULTS[part]), part)
    with pytest.raises((AssertionError, TackroomError)) as failure:
        check(tmp_path)
    assert getattr(failure.value, "code", "SESSION_").startswith("SESSION_")


@pytest.mark.parametrize("part", ADAPTER_FAULTS)
def test_a_broken_adapter_fails(part, tmp_path):
    suite, expected = Relayed(), AssertionError
    suite.source = edited(ADAPTER, ADAPTER_FAULTS[part])
    if part == "cancelled_half_way":  # It waits for a delta that never comes.
        suite.timeout, expected = 1, TimeoutError
    with pytest.raises(expected):
        check_named(suite, part)(tmp_path)


def test_a_suite_refuses_to_pass_on_the_shipped_provider_by_mistake(tmp_path):
    class ForgottenStore(testing.StoreContract):
        plugin = "acme/store"

        def configure(self, project):
            project.profile("base")

    class ForgottenAdapter(testing.AdapterContract):
        plugin = "acme/adapter"

        def configure(self, project, base_url):
            project.patch(f"- {{id: deepseek, merge: {{base_url: '{base_url}'}}}}")

    for suite in (ForgottenStore(), ForgottenAdapter()):
        for name in checks_of(suite):
            with pytest.raises(AssertionError, match="configure"):
                getattr(suite, name)(tmp_path)
