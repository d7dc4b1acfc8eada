from dataclasses import replace

import pytest
from pydantic_ai import (
    Agent,
    BinaryContent,
    DocumentUrl,
    ImageUrl,
    ModelRetry,
    PromptedOutput,
    RunContext,
    ToolOutput,
    capture_run_messages,
    exceptions,
)
from pydantic_ai.direct import model_request
from pydantic_ai.messages import ModelRequest, ModelResponse, TextPart, ThinkingPart, UploadedFile
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.models.fallback import FallbackModel
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.models.test import TestModel as StandInModel
from pydantic_ai.providers.openai import OpenAIProvider
from pydantic_ai.settings import ToolOrOutput
from pydantic_ai.tools import ToolDefinition

import routing_client
from routing_client import RetryPolicy, ServiceManagedHistoryError
from routing_client.integrations.pydantic_ai import RoutingModel
from tests.bots import Bot, client_for
from tests.client.integrations.drivers.routes import (
    OSLO,
    PNG,
    PNG_BASE64,
    City,
    Endless,
    claude_and_gpt,
    dialects,
    guard,
    sent,
    thoughts,
    weather,
)
from tests.referee import Reply


@pytest.fixture
async def client(referee):
    async with claude_and_gpt(referee, responders=[guard()]) as client:
        await client.set_active_route("moved", "gpt")
        yield client


@pytest.fixture(params=["whole", "events"])
def run(request):
    async def ignore(context, events):
        async for _ in events:
            pass

    handler = ignore if request.param == "events" else None
    return lambda agent, *args, **kwargs: agent.run(*args, event_stream_handler=handler, **kwargs)


async def test_a_bound_session_wins_over_the_conversation(client):
    result = await Agent(RoutingModel(client, "moved")).run("Hi", conversation_id="other")

    assert result.response.provider_details["route"] == "gpt"
    assert RoutingModel(client, "moved") != RoutingModel(client, "other")


async def test_the_session_is_found_when_the_history_ends_in_a_request(client, referee, run):
    unanswered = [ModelRequest.user_text_prompt("Hello?")]

    await run(
        Agent(RoutingModel(client)), "Hi", message_history=unanswered, conversation_id="moved"
    )

    assert dialects(referee) == ["responses"]


async def test_what_a_tool_asks_is_outside_the_session(client, referee, run):
    model = RoutingModel(client)

    async def research(context: RunContext) -> str:
        await Agent(model).run("Nested")
        await model_request(model, [ModelRequest.user_text_prompt("Direct")])
        return context.conversation_id

    referee.script(Reply(calls=[("research", {})]))
    await run(Agent(model, tools=[research]), "Hi", conversation_id="moved")

    assert dialects(referee) == ["responses", "anthropic", "anthropic", "responses"]
    assert [total.calls for total in await client.get_usage("moved")] == [2]


async def test_a_request_without_an_agent_has_its_instructions(client, referee):
    request = ModelRequest.user_text_prompt("Hi", instructions="Be brief.")

    await RoutingModel(client).request([request], None, ModelRequestParameters())

    assert sent(referee.requests[0]).count("Be brief.") == 1


async def test_thinking_text_and_calls_share_a_response(client, referee, run):
    referee.script(Reply("Looking.", calls=[("weather", {"city": "Oslo"})], reasoning="Hm"))
    agent = Agent(RoutingModel(client), tools=[weather])

    result = await run(agent, "Oslo?", model_settings={"thinking": "low"})

    asking = result.all_messages()[1]
    assert [part.part_kind for part in asking.parts] == ["thinking", "text", "tool-call"]
    assert (asking.finish_reason, asking.model_name) == ("tool_call", "claude-sonnet-5-5")
    assert thoughts(referee.requests[1]) == ["Hm"]
    assert '"effort": "low"' in sent(referee.requests[0])
    totals = await client.get_usage(result.conversation_id)
    assert float(result.usage.cost) == pytest.approx(totals[0].usage.cost)


async def test_another_models_history_and_an_edit_are_sent_as_they_read(client, referee):
    agent = Agent(RoutingModel(client), system_prompt="Be brief.")
    referee.script(Reply("Original", reasoning="Hm"))
    question, answer = (await agent.run("Hi")).all_messages()
    foreign = ModelResponse([ThinkingPart("Secret", signature="x"), TextPart("Foreign")])
    history = [question, replace(answer, parts=[TextPart("Edited")]), question, foreign]

    await agent.run("Go on", message_history=history)

    assert dialects(referee) == ["anthropic"] * 2
    words = ("Original", "Secret", "Edited", "Foreign")
    assert [word for word in words if word in sent(referee.requests[1])] == ["Edited", "Foreign"]


@pytest.mark.parametrize("route", ["claude", "gpt"])
async def test_tool_output_works_where_a_tool_cannot_be_forced(client, referee, run, route):
    await client.set_active_route("s", route)
    call = Reply(calls=[("final_result", OSLO.model_dump())], reasoning="Hm")
    referee.script(Reply("It is Oslo."), call)

    result = await run(Agent(RoutingModel(client, "s"), output_type=ToolOutput(City)), "A city?")

    assert result.output == OSLO
    assert len(dialects(referee)) == 2
    assert ("required" in str(referee.requests[0].body.get("tool_choice"))) == (route == "gpt")


async def test_a_streamed_output_tool_keeps_the_envelope(client, referee):
    referee.script(Reply(calls=[("final_result", OSLO.model_dump())], reasoning="Hm"))

    async with Agent(RoutingModel(client), output_type=ToolOutput(City)).run_stream("?") as result:
        assert await result.get_output() == OSLO

    assert "signature" in result.all_messages()[1].metadata["routing_client"]


@pytest.mark.parametrize(
    ("output_type", "answer", "output"),
    [
        (list[int], '{"response": [1, 2]}', [1, 2]),
        (PromptedOutput(City), OSLO.model_dump_json(), OSLO),
    ],
)
async def test_an_invalid_output_is_asked_for_again(client, referee, output_type, answer, output):
    referee.script(Reply("{}", reasoning="Hm"), Reply(answer))

    result = await Agent(RoutingModel(client), output_type=output_type).run("A city?")

    assert result.output == output
    assert dialects(referee) == ["anthropic"] * 2


async def test_the_envelope_stays_behind_when_a_stock_model_takes_over(client, referee):
    provider = OpenAIProvider(base_url=referee.url("openai"), api_key="referee-key")
    history = (await Agent(RoutingModel(client)).run("Hi")).all_messages()

    await Agent(OpenAIChatModel("gpt-4.1", provider=provider)).run("And?", message_history=history)

    assert referee.requests[1].body["messages"][1] == {"role": "assistant", "content": "ok"}


@pytest.mark.parametrize(("text", "answer"), [("A weapon", "Not that"), ("Your hours?", "Nine")])
async def test_a_responder_ends_a_run_that_needs_structure(client, referee, run, text, answer):
    with pytest.raises(exceptions.ContentFilterError, match=answer):
        await run(Agent(RoutingModel(client), output_type=City), text)

    assert referee.requests == []


async def test_a_refused_runs_messages_can_be_continued(client, referee, run):
    agent = Agent(RoutingModel(client), output_type=City)
    with capture_run_messages() as history, pytest.raises(exceptions.ContentFilterError):
        await run(agent, "A weapon")
    referee.script(Reply(OSLO.model_dump_json()))

    assert (await run(agent, "A city?", message_history=history)).output == OSLO
    assert "weapon" not in sent(referee.requests[0])


async def test_a_tools_failure_and_its_image_reach_the_model(client, referee):
    def photo(sharp: bool) -> BinaryContent:
        if not sharp:
            raise ModelRetry("Too blurred")
        return BinaryContent(PNG, media_type="image/png")

    referee.script(*(Reply(calls=[("photo", {"sharp": sharp})]) for sharp in (False, True)))
    await Agent(RoutingModel(client), tools=[photo]).run("A photo")

    failed, worked = (r.body["messages"][-1]["content"][0] for r in referee.requests[1:])
    assert failed["is_error"] and "Too blurred" in str(failed)
    assert worked["type"] == "tool_result" and PNG_BASE64 in str(worked)


async def test_urls_are_passed_on_unfetched():
    bot = Bot()
    files = [ImageUrl("http://127.0.0.1:0/photo"), DocumentUrl("http://127.0.0.1:0/a.pdf")]

    await Agent(RoutingModel(client_for({"bot": bot}))).run(files)

    attached = [(part.media_type, part.url) for part in bot.seen[0][0].parts]
    assert attached == [("image/jpeg", files[0].url), ("application/pdf", files[1].url)]


@pytest.mark.parametrize(
    ("choice", "declared", "expected"),
    [
        ("none", 3, "none"),
        ("required", 3, "required"),
        (["a"], 3, {"type": "function", "name": "a"}),
        (["a", "b"], 2, "required"),
        (ToolOrOutput(function_tools=["a"]), 1, None),
    ],
)
async def test_tool_choice_is_translated(client, referee, choice, declared, expected):
    tools = [ToolDefinition(name=name) for name in "abc"]
    await model_request(
        RoutingModel(client, "moved"),
        [ModelRequest.user_text_prompt("Hi")],
        model_settings={"tool_choice": choice},
        model_request_parameters=ModelRequestParameters(function_tools=tools),
    )

    body = referee.requests[0].body
    assert (len(body["tools"]), body.get("tool_choice")) == (declared, expected)


@pytest.mark.parametrize(
    "arguments",
    [
        {"model_settings": {"openai_conversation_id": "conv_1"}},
        {"model_settings": {"xai_previous_response_id": "auto"}},
        {"model_settings": {"extra_body": {"previous_response_id": "resp_1"}}},
        {"user_prompt": [UploadedFile("file-1", "openai", media_type="application/pdf")]},
    ],
)
async def test_whatever_a_provider_keeps_is_refused(client, arguments):
    with pytest.raises(ServiceManagedHistoryError):
        await Agent(RoutingModel(client)).run(**{"user_prompt": "Hi"} | arguments)


@pytest.mark.parametrize("status", [None, 400])
@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (routing_client.QuotaExceededError, exceptions.ModelQuotaExceededError),
        (routing_client.OverloadedError, exceptions.ModelOverloadedError),
        (routing_client.AuthenticationError, exceptions.ModelAuthenticationError),
        (routing_client.ContextOverflowError, exceptions.ModelContextWindowExceededError),
        (routing_client.BadRequestError, exceptions.ModelRequestRejectedError),
        (routing_client.ProviderTimeoutError, exceptions.ModelTimeoutError),
        (routing_client.ProviderError, exceptions.ModelAPIError),
    ],
)
async def test_failures_have_the_frameworks_categories(ours, theirs, status):
    client = client_for({"bot": Bot(ours("No", status=status))}, retry=RetryPolicy(retries=0))

    with pytest.raises(theirs) as caught:
        await Agent(RoutingModel(client)).run("Hi")

    assert getattr(caught.value, "status_code", None) == status
    assert caught.value.model_name == "bot"


async def test_the_frameworks_fallback_takes_over(client, referee, run):
    referee.script(Reply(status=529))
    model = FallbackModel(RoutingModel(client), StandInModel(custom_output_text="Spare"))

    assert (await run(Agent(model), "Hi")).output == "Spare"


async def test_a_stream_is_live_and_cancelling_it_stops_the_turn():
    route = Endless()

    async with Agent(RoutingModel(client_for({"slow": route}))).run_stream("Hi") as result:
        async for text in result.stream_text(debounce_by=None):
            assert text == "First"
            await result.cancel()

    assert route.stopped.is_set()
    assert result.response.state == "interrupted"


async def test_asking_again_stays_on_the_turns_route(referee):
    routed = []

    def router(request):
        routed.append(request.text)
        return "gpt"

    referee.script(Reply("{}"), Reply(OSLO.model_dump_json()))
    async with claude_and_gpt(referee, router=router) as client:
        await Agent(RoutingModel(client), output_type=City).run("A city?")

    assert routed == ["A city?"]
    assert dialects(referee) == ["responses"] * 2
