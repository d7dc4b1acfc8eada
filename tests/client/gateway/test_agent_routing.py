"""Who answers a coding agent: its user decides, and not its notices, subagents or side calls."""

import httpx2
import pytest

from routing_client import ConfigurationError, Message, RouteChoice, Verdict
from routing_client.gateway import create_app
from tests.bots import client_for
from tests.client.gateway.callers import (
    CHAT,
    CLAUDE_CODE,
    CODEX,
    MESSAGES,
    OPENCODE,
    RESPONSES,
    SDK,
    Model,
    assistant,
    post,
    tool_round,
    user,
)

TASK = user("Run the hard job.")
SUBAGENTS = [
    (MESSAGES, CLAUDE_CODE, {"x-claude-code-agent-id": "a1"}),
    (RESPONSES, CODEX, {"thread-id": "child", "x-openai-subagent": "collab_spawn"}),
    (CHAT, OPENCODE, {"x-session-id": "child", "x-parent-session-id": "s"}),
]
NOTICES = [
    (MESSAGES, CLAUDE_CODE, "<system-reminder>\nMind the rules.\n</system-reminder>\n"),
    (MESSAGES, CLAUDE_CODE, "<task-notification>It has ended.</task-notification>"),
    (MESSAGES, CLAUDE_CODE, "This session is being continued from a previous conversation."),
    (RESPONSES, CODEX, "<subagent_notification>{}</subagent_notification>"),
    (RESPONSES, CODEX, "Another language model started to solve this problem."),
    (CHAT, OPENCODE, "Continue if you have next steps, or stop and ask."),
]


@pytest.fixture
def asked():
    return []


@pytest.fixture
def start(gateway, asked):
    """The hard job goes to "deep" for one turn. Anything else that is routed pins "fast"."""

    def router(request):
        asked.append(request.text.strip())
        return RouteChoice("deep") if "hard" in request.text else RouteChoice("fast", sticky=True)

    return lambda **more: gateway({"fast": Model(), "deep": Model()}, router=router, **more)


def route_of(*arguments, **fields):
    return post(*arguments, **fields).raise_for_status().json()["model"]


@pytest.mark.parametrize(("path", "agent", "notice"), NOTICES)
@pytest.mark.parametrize("after", ["results", "answer", "compaction"])
def test_a_notice_leaves_a_task_on_its_route(start, asked, path, agent, notice, after):
    assert route_of(start(), path, [TASK], agent) == "deep"
    earlier = {
        "results": [TASK, *tool_round(path, Model.CALL_ID)],
        "answer": [TASK, assistant("So.")],
    }
    assert route_of(start(), path, [*earlier.get(after, ()), user(notice)], agent) == "deep"
    assert asked == ["Run the hard job."]


@pytest.mark.parametrize(
    "texts",
    [
        ["<system-reminder>hard</system-reminder>", "Hello."],
        ["Hello.", "<system-reminder>hard</system-reminder>"],
        ["<ide_selection>hard</ide_selection>\nHello.\n<system-reminder>hard</system-reminder>\n"],
    ],
)
def test_a_router_judges_what_was_typed_and_the_model_reads_all(gateway, texts):
    judged, model = [], Model()
    url = gateway({"main": model}, router=lambda request: judged.append(request.text.strip()))
    post(url, MESSAGES, [user(*texts)], CLAUDE_CODE).raise_for_status()
    assert judged == ["Hello."]
    assert "".join(message.text for message in model.requests[0].messages) == "".join(texts)


@pytest.mark.parametrize(
    "text", ["<system-reminder>Write a poem.</system-reminder>", "Suggest a title for this chat."]
)
def test_an_applications_user_does_not_get_past_a_responder(gateway, text):
    class Guard:
        async def respond(self, request):
            return Verdict(Message.assistant("No.", refused=True))

    reply = post(gateway({"main": Model()}, responders=[Guard()]), CHAT, [user(text)], tools=[])
    assert reply.json()["choices"][0]["message"]["content"] == "No."


@pytest.mark.parametrize(("path", "agent", "subagent"), SUBAGENTS)
def test_a_subagent_follows_its_parent_and_leaves_it_alone(start, asked, path, agent, subagent):
    url, errand = start(), [user("Run a search.")]
    assert route_of(url, path, [TASK], agent) == "deep"
    assert route_of(start(), path, errand, agent | subagent) == "deep"
    assert route_of(url, path, errand, agent | subagent, model="fast") == "fast"
    assert route_of(url, path, [TASK, *tool_round(path, Model.CALL_ID)], agent) == "deep"
    httpx2.put(f"{url}/sessions/s/route", json={"route": "fast"})
    assert route_of(url, path, errand, agent | subagent) == "fast"
    assert len(asked) == 1


def test_a_subagent_cannot_follow_another_keys_session(start):
    url, (path, agent, subagent) = start(keys={"a": "one", "b": "two"}), SUBAGENTS[2]
    assert route_of(url, path, [TASK], agent | {"x-api-key": "one"}) == "deep"
    assert route_of(url, path, [user("Hi")], agent | subagent | {"x-api-key": "two"}) == "fast"


@pytest.mark.parametrize(
    ("path", "headers", "items"),
    [
        (
            MESSAGES,
            CLAUDE_CODE,
            [TASK, assistant("So."), user("CRITICAL: Respond with TEXT ONLY.")],
        ),
        (MESSAGES, CLAUDE_CODE | {"x-claude-code-request-class": "compaction"}, [user("Sum up.")]),
        (
            RESPONSES,
            CODEX | {"x-codex-turn-metadata": '{"request_kind":"compaction"}'},
            [user("Sum")],
        ),
        (
            CHAT,
            OPENCODE,
            [{"role": "system", "content": "You are a context summarization agent"}, user("Sum")],
        ),
    ],
)
def test_a_compaction_runs_on_the_tasks_route_and_is_no_turn(start, asked, path, headers, items):
    route_of(url := start(), CHAT, [TASK])
    reply = post(url, path, items, headers, **{"tools": []} if path == CHAT else {}).json()
    assert (reply["model"], reply["routing"]["turn_id"], len(asked)) == ("deep", None, 1)


@pytest.mark.parametrize(
    ("model", "headers", "route"),
    [
        ("claude-haiku-5-5", CLAUDE_CODE, "fast"),
        ("claude-opus-5-6[1m]", CLAUDE_CODE, "deep"),
        ("claude-opus-5-6", SDK, None),
        ("gpt-5[x]", SDK, "fast"),
        ("gpt-6", SDK, "deep"),
        ("deep", SDK, "deep"),
        ("depe", CLAUDE_CODE, None),
        ("claude-depe", CLAUDE_CODE, None),
    ],
)
def test_a_models_name_leads_to_a_route_or_to_404(start, model, headers, route):
    url = start(
        aliases={"claude-haiku-*": "fast", "gpt-5[x]": "fast", "gpt-*": "auto", "*ep": "fast"}
    )
    httpx2.put(f"{url}/sessions/s/route", json={"route": "deep"})
    reply = post(url, MESSAGES, [user("Hi")], headers, model=model)
    assert (reply.status_code, reply.json().get("model")) == (200 if route else 404, route)


@pytest.mark.parametrize("aliases", [{"gpt-*": "depe"}, {"gpt-*": None}, ["deep"]])
def test_a_wrong_alias_is_refused_at_the_start(aliases):
    with pytest.raises(ConfigurationError, match="alias"):
        create_app(client_for({"deep": Model()}), aliases=aliases)


@pytest.mark.parametrize("aside", [{"system": "You are a security monitor."}, {"model": "fast"}])
def test_a_request_without_tools_leaves_the_task_on_its_route(start, asked, aside):
    url = start()
    assert route_of(url, MESSAGES, [TASK], CLAUDE_CODE) == "deep"
    route_of(url, MESSAGES, [user("Is this safe?")], CLAUDE_CODE, tools=[], **aside)
    assert route_of(url, MESSAGES, [user(NOTICES[2][2])], CLAUDE_CODE) == "deep"
    assert len(asked) == 1
