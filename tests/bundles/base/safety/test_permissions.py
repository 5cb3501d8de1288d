import pytest

from support import logged, start_agent
from tackroom.runtime import TackroomError
from tackroom.runtime.seams.agents import Agents
from tackroom.runtime.seams.approval import Permissions
from tackroom.runtime.seams.sessions import Sessions
from tackroom.runtime.session import text_of

READ_ONLY = "- {id: permissions, merge: {preset: read-only}}"
FACTS = {"permission/preset": "preset", "sandbox/mode": "mode", "approval/policy": "policy"}


def facts(session):
    return [event[key] for kind, key in FACTS.items() for event in logged(session, kind)]


async def test_a_session_keeps_the_preset_that_it_began_with(project, drive):
    async with drive() as use:
        await use("read", file_path="a")
    project.patch(READ_ONLY)

    async with drive(use.agent.session.id) as use:
        assert facts(use.agent.session) == ["workspace-write", "workspace-write", "ask"]
        assert (await use("write", file_path="a", content=""))[0] is None
        assert facts((await start_agent(use.app)).session) == ["read-only", "read-only", "ask"]


async def test_facts_that_a_setup_logged_first_stand(use):
    async def setup(agent):
        agent.session.append("approval/policy", {"policy": "never", "source": "delegation"})

    session = await use.app.get("sessions", Sessions).create()
    await use.app.get("agents", Agents).start(use.app.scope, session, setup=setup)

    assert facts(session) == ["custom", "workspace-write", "never"]


async def test_the_model_hears_of_a_new_mode_in_a_message(use):
    await use("read", file_path="a")
    use.app.get("permissions", Permissions).select(use.agent.session, "read-only")
    await use("read", file_path="a")

    texts = [text_of(message["content"]) for message in use.agent.session.messages]
    first, second = (text for text in texts if "Sandbox mode" in text)
    assert "workspace-write" in first and "read-only" in second
    assert len(logged(use.agent.session, "request/header")) == 1


@pytest.mark.parametrize(
    "policy",
    [
        {"seal": ["permissions.config.preset"]},
        {"seal": ["permissions.config"]},
        {"equals": {"permissions.config.preset": "read-only"}},
    ],
)
async def test_a_fixed_preset_cannot_be_left_by_selecting_or_resuming(project, drive, policy):
    async with drive() as use:
        await use("read", file_path="a")
    project.profile("base", policy=policy)
    project.patch(READ_ONLY)

    async with drive(use.agent.session.id) as use:
        with pytest.raises(TackroomError, match="policy fixes permissions") as refused:
            use.app.get("permissions", Permissions).select(use.agent.session, "workspace-write")

        assert refused.value.code == "POLICY_VIOLATION"
        assert (await use("write", file_path="a", content=""))[0] == "FS_SANDBOX_DENIED"


@pytest.mark.parametrize(
    ("then", "now"), [("danger-full-access", "read-only"), ("read-only", "danger-full-access")]
)
async def test_a_fork_is_no_wider_than_its_parent_was_or_is(project, drive, then, now):
    async with drive() as use:
        permissions, parent = use.app.get("permissions", Permissions), use.agent.session
        permissions.select(parent, then)
        await use("read", file_path="a")
        boundary = parent.latest("turn/end").seq
        permissions.select(parent, now)
        live = await use.app.get("sessions", Sessions).fork(parent.id, boundary)
        assert permissions.preset(live) == "read-only"

    stored = project.cli("session", "fork", parent.id, "--boundary", boundary).stdout.strip()
    async with drive(stored) as use:
        assert (await use("write", file_path="a", content=""))[0] == "FS_SANDBOX_DENIED"
        assert use.app.get("permissions", Permissions).preset(use.agent.session) == "read-only"
