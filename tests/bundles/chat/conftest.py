import pytest


@pytest.fixture(autouse=True)
def chat_profile(project):
    project.profile("base", "chat")
