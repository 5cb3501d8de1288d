"""The server of `mock-llm`, judged by OpenAI's own client."""

import openai
from openai.types.chat import ChatCompletionChunk

from support import call, calls


def test_each_of_its_events_is_of_the_sdks_type(serve):
    server = serve([{"text": "Looking.", **calls(call("glob", pattern="*"))}])
    request = {
        "model": "m",
        "messages": [{"role": "user", "content": "Look."}],
        "tools": [{"type": "function", "function": {"name": "glob"}}],
    }

    with (
        openai.OpenAI(base_url=server.base_url, api_key="x") as client,
        client.chat.completions.stream(**request) as stream,
    ):
        chunks = [event.chunk for event in stream if event.type == "chunk"]
        message = stream.get_final_completion().choices[0].message

    assert all(ChatCompletionChunk.model_validate(chunk.to_dict()) for chunk in chunks)
    assert message.content == "Looking."
    assert message.tool_calls[0].function.arguments == '{"pattern": "*"}'
