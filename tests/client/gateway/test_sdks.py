"""The official SDKs, through a gateway, against the strict referee."""

import json

import anthropic
import httpx2
import openai
import pytest
from jsonschema import Draft202012Validator

from tests.adapters.calls import each_mode
from tests.referee import Reply
from tests.shared_data import SHARED_DATA, needs_shared_data

SCHEMA = {"type": "object", "properties": {"q": {"type": "string"}}}
CALL = Reply(calls=[("look", {"q": "tide"})], reasoning="I should look.")


def sdk(url, key="none"):
    return openai.OpenAI(base_url=f"{url}/v1", api_key=key, max_retries=0)


# Each makes one call, runs its tools, and keeps only text and call ids, as the barest clients do.


def chat(url, transcript, streamed):
    tools = [{"type": "function", "function": {"name": "look", "parameters": SCHEMA}}]
    arguments = {"model": "auto", "messages": transcript, "tools": tools}
    if streamed:
        with sdk(url).chat.completions.stream(**arguments) as stream:
            reply = stream.get_final_completion()
    else:
        reply = sdk(url).chat.completions.create(**arguments)
    message = reply.choices[0].message
    for call in message.tool_calls or ():
        function = {"name": call.function.name, "arguments": call.function.arguments}
        made = {"id": call.id, "type": "function", "function": function}
        transcript.append({"role": "assistant", "content": message.content, "tool_calls": [made]})
        transcript.append({"role": "tool", "tool_call_id": call.id, "content": "six"})
    return reply.model, message.content


def responses(url, transcript, streamed):
    tools = [{"type": "function", "name": "look", "parameters": SCHEMA}]
    arguments = {"model": "auto", "input": transcript, "tools": tools, "store": False}
    if streamed:
        with sdk(url).responses.stream(**arguments) as stream:
            reply = stream.get_final_response()
    else:
        reply = sdk(url).responses.create(**arguments)
    for call in (item for item in reply.output if item.type == "function_call"):
        transcript.append(call.model_dump(include={"type", "call_id", "name", "arguments"}))
        transcript.append(
            {"type": "function_call_output", "call_id": call.call_id, "output": "six"}
        )
    return reply.model, reply.output_text


def messages(url, transcript, streamed):
    client = anthropic.Anthropic(base_url=url, api_key="none", max_retries=0)
    tools = [{"name": "look", "input_schema": SCHEMA}]
    arguments = {"model": "auto", "messages": transcript, "tools": tools, "max_tokens": 4096}
    if streamed:
        with client.messages.stream(**arguments) as stream:
            reply = stream.get_final_message()
    else:
        reply = client.messages.create(**arguments)
    for call in (block for block in reply.content if block.type == "tool_use"):
        made = call.model_dump(include={"type", "id", "name", "input"})
        result = {"type": "tool_result", "tool_use_id": call.id, "content": "six"}
        transcript += [
            {"role": "assistant", "content": [made]},
            {"role": "user", "content": [result]},
        ]
    return reply.model, "".join(block.text for block in reply.content if block.type == "text")


@pytest.mark.parametrize("api", [chat, responses, messages])
@each_mode
def test_a_tool_loop_survives_switches_and_new_workers(gateway, referee, api, streamed):
    order = ["gemini", "gemini", "anthropic", "anthropic", "responses", "responses", "openai"]
    referee.script(*[CALL] * 6, Reply("At six."))
    transcript, workers = [{"role": "user", "content": "Tide?"}], [gateway(), gateway()]
    for step, route in enumerate(order):
        url = workers[step % 2]
        httpx2.put(f"{url}/sessions/s/route", json={"route": route}).raise_for_status()
        model, text = api(f"{url}/s/s", transcript, streamed)
        assert route in model
    assert text == "At six." and all(request.ok for request in referee.requests)
    to_gemini, to_claude, to_gpt = (json.dumps(referee.requests[n].body) for n in (1, 3, 5))
    assert "thoughtSignature" in to_gemini and "skip_thought" not in to_gemini
    assert '"signature"' in to_claude and '"encrypted_content"' in to_gpt


@pytest.mark.parametrize("link", ["conversation", "previous_response_id"])
def test_stored_history_moves_to_another_route_and_worker(gateway, referee, link):
    referee.script(Reply("Hello Ada"))
    start = {"conversation": "c1"} if link == "conversation" else {}
    first = sdk(gateway()).responses.create(model="anthropic", input="I am Ada", **start)
    sdk(gateway()).responses.create(model="gemini", input="Who am I?", **start or {link: first.id})
    said = [content["parts"][0]["text"] for content in referee.requests[1].body["contents"]]
    assert said == ["I am Ada", "Hello Ada", "Who am I?"]


def test_namespaced_and_custom_tools_work_and_server_tools_are_reported(gateway, referee):
    inner = {"type": "function", "name": "look", "parameters": SCHEMA}
    tools = [
        {"type": "namespace", "name": "sea", "description": "", "tools": [inner]},
        {"type": "custom", "name": "patch"},
        {"type": "web_search"},
    ]
    create = sdk(gateway()).responses.with_raw_response.create
    assert (
        create(model="anthropic", input="Hi", tools=tools).headers["x-routing-left-out"]
        == "web_search"
    )
    look, patch = referee.requests[0].body["tools"]
    [text_field] = patch["input_schema"]["properties"]
    referee.script(Reply(calls=[(look["name"], {}), (patch["name"], {text_field: "+x"})]))
    first, second = create(model="anthropic", input="Hi", tools=tools).parse().output[:2]
    assert (first.namespace, first.name, second.type, second.input) == (
        "sea",
        "look",
        "custom_tool_call",
        "+x",
    )


@pytest.mark.parametrize("api", [chat, responses, messages])
def test_errors_come_in_the_callers_dialect(gateway, referee, api):
    url, hello = gateway(), [{"role": "user", "content": "Hi"}]
    referee.script(Reply("Half an answer", cut=3))
    with pytest.raises((openai.APIError, anthropic.APIError, RuntimeError)):
        api(url, hello, True)
    referee.script(*[Reply(status=429, headers={"retry-after": "0"})] * 3)
    with pytest.raises((openai.RateLimitError, anthropic.RateLimitError)) as caught:
        api(url, hello, True)
    assert caught.value.response.headers["retry-after"] == "0"


@needs_shared_data
def test_responses_and_their_events_follow_the_open_specification(gateway, referee):
    specification = json.loads((SHARED_DATA / "open-responses/openapi.json").read_text())
    content = specification["paths"]["/responses"]["post"]["responses"]["200"]["content"]

    def check(value, kind):
        schema = content[kind]["schema"] | {"components": specification["components"]}
        Draft202012Validator(schema).validate(value)

    referee.script(*[Reply("Looking.", calls=CALL.calls, reasoning="Hm.")] * 2)
    url = f"{gateway()}/v1/responses"
    body = {"model": "anthropic", "input": "Hi", "tools": [{"type": "function", "name": "look"}]}
    check(httpx2.post(url, json=body).json(), "application/json")
    lines = httpx2.post(url, json=body | {"stream": True}).text.splitlines()
    events = [json.loads(line[6:]) for line in lines if line.startswith("data: {")]
    for event in events:
        check(event, "text/event-stream")
    assert events[-1]["type"] == "response.completed"
