from conversation import PARTIAL, PATCH, REPLIES, TASKS
from drivers import acp, chat, sdk, web


def test_every_front_end_gives_the_model_the_same_history(project, serve):
    project.patch(PATCH)
    histories = {}
    for driver in (sdk, chat, web, acp):
        server = serve(REPLIES)
        driver.play(project)
        histories[driver.__name__] = server.records[-1]["body"]["messages"]
        (project.workspace / "note.txt").unlink()

    expected = histories["drivers.sdk"]
    assert histories == dict.fromkeys(histories, expected)
    assert [message["content"] for message in expected[-3:]] == [TASKS[1], PARTIAL, TASKS[2]]
    assert [check["requests"] for check in project.json("session", "verify", "--all")] == [4] * 4
