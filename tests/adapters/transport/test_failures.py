import traceback
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest

from routing_adapters import errors
from routing_adapters.transport.failures import classify
from tests.adapters.calls import ask, each_dialect, each_mode, each_sdk, sse
from tests.referee import Referee, Reply
from tests.routes import route_for

FAULTS = [
    (Reply(status=429), errors.RateLimitError),
    (Reply(status=429, code="rate_limit_exceeded"), errors.RateLimitError),
    (Reply(status=500), errors.OverloadedError),
    (Reply(status=503, code="server_is_overloaded"), errors.OverloadedError),
    (Reply(status=529), errors.OverloadedError),
    (Reply(status=502, body="<html>Bad Gateway</html>"), errors.OverloadedError),
    (Reply(status=408), errors.ProviderTimeoutError),
    (Reply(status=401), errors.AuthenticationError),
    (Reply(status=403), errors.AuthenticationError),
    (Reply(status=402), errors.QuotaExceededError),
    (Reply(status=429, code="insufficient_quota"), errors.QuotaExceededError),
    (Reply(status=429, code="project_spend_limit_exceeded"), errors.QuotaExceededError),
    (Reply(status=429, code="enforced_spend_limit_reached"), errors.QuotaExceededError),
    (Reply("Your credit balance is too low", status=400), errors.QuotaExceededError),
    (Reply(status=400, code="context_length_exceeded"), errors.ContextOverflowError),
    (Reply("prompt is too long: 9 tokens > 8", status=400), errors.ContextOverflowError),
    (Reply(status=413), errors.ContextOverflowError),
    (Reply(status=400, code="invalid_encrypted_content"), errors.ReasoningRejectedError),
    (Reply("Invalid `signature` in `thinking` block", status=400), errors.ReasoningRejectedError),
    (Reply(status=400), errors.BadRequestError),
    (Reply(status=404), errors.RouteUnavailableError),
    (Reply(status=400, code="model_decommissioned"), errors.RouteUnavailableError),
    (Reply("No endpoints found that support image input", status=404), errors.BadRequestError),
    (Reply("The model parameter `x` is deprecated", status=400), errors.BadRequestError),
    (Reply("Your account has been temporarily suspended", status=400), errors.AuthenticationError),
    (Reply("Set the key `a` with thinking disabled", status=400), errors.BadRequestError),
    (Reply(status=409), errors.OverloadedError),
    (Reply(status=400, code="tool_use_failed"), errors.OverloadedError),
    (Reply("This organization has been disabled.", status=400), errors.AuthenticationError),
    (Reply("The encryption key is disabled.", status=400), errors.AuthenticationError),
    (Reply("Your input was flagged", status=403), errors.ContentBlockedError),
    (Reply("TPM: Limit 30000, Requested 31538.", status=429), errors.ContextOverflowError),
    (Reply("TPM: Limit 30000, Used 29000, Requested 1538.", status=429), errors.RateLimitError),
    (Reply("Too many tokens, please wait.", status=429), errors.RateLimitError),
]


@each_dialect
@each_mode
async def test_each_fault_is_named_for_its_cause_after_one_request(referee, dialect, streamed):
    adapter = route_for(referee, dialect)
    for count, (reply, cause) in enumerate(FAULTS, 1):
        referee.script(reply)
        with pytest.raises(errors.ProviderError) as caught:
            await ask(adapter, streamed=streamed)
        assert (type(caught.value), caught.value.status) == (cause, reply.status), reply
        assert len(referee.requests) == count


@each_dialect
@each_mode
async def test_retry_after_is_passed_on(referee, dialect, streamed):
    referee.script(Reply("slow down", status=429, headers={"Retry-After": "7"}))
    with pytest.raises(errors.RateLimitError, match="429: slow down") as caught:
        await ask(route_for(referee, dialect), streamed=streamed)
    assert caught.value.retry_after == 7


@each_sdk
@pytest.mark.parametrize("cut", [0, 1, 3])
@pytest.mark.parametrize(
    ("end", "code", "cause"),
    [
        ("drop", None, errors.StreamCutError),
        ("eof", None, errors.StreamCutError),
        ("error", None, errors.OverloadedError),
        ("error", "rate_limit_exceeded", errors.RateLimitError),
        ("error", "context_length_exceeded", errors.ContextOverflowError),
    ],
)
async def test_a_fault_inside_a_stream(referee, dialect, cut, end, code, cause):
    referee.script(Reply("Hello", cut=cut, end=end, code=code))
    with pytest.raises(cause):
        await ask(route_for(referee, dialect), streamed=True)


@each_dialect
async def test_a_hang_up_after_the_final_event_loses_nothing(referee, dialect):
    referee.script(Reply("Hello", cut=100, end="drop"))
    assert (await ask(route_for(referee, dialect), streamed=True)).message.text == "Hello"


@each_dialect
async def test_half_a_body_is_a_connection_error(referee, dialect):
    referee.script(Reply(cut=1))
    with pytest.raises(errors.ProviderConnectionError):
        await ask(route_for(referee, dialect))


@each_dialect
@each_mode
async def test_a_server_that_is_down_is_named(dialect, streamed):
    with Referee() as stopped:
        adapter = route_for(stopped, dialect)
    with pytest.raises(errors.ProviderConnectionError, match=adapter.endpoint):
        await ask(adapter, streamed=streamed)


@each_dialect
@each_mode
async def test_a_malformed_200_is_a_provider_error(referee, dialect, streamed):
    adapter = route_for(referee, dialect)
    for body in (
        {},
        {"choices": [], "output": None, "content": None},
        {"choices": [{"message": None}], "output": [{}], "content": [{}]},
        {"choices": [{"message": {"content": 5}}], "output": [5], "content": "text"},
        {"error": {"message": "upstream failed"}},
        "<html>Sign in</html>",
        "data: {broken\n\n",
        sse([1], None),
        sse({"type": "content_block_delta"}, {"type": "response.completed", "choices": [1]}),
    ):
        referee.script(Reply(body=body))
        with pytest.raises(errors.ProviderError):
            await ask(adapter, streamed=streamed)


@each_sdk
@each_mode
async def test_a_key_that_the_provider_echoes_is_hidden(referee, dialect, streamed):
    key, token = "sk-" + "secret" * 3, "gateway" + "-token"
    adapter = route_for(referee, dialect, api_key=key, extra_headers={"X-Auth": token})
    referee.script(Reply(f"Incorrect key {key} or {token}", status=401))
    with pytest.raises(errors.AuthenticationError, match="Incorrect key") as caught:
        await ask(adapter, streamed=streamed)
    cause = caught.value.__cause__
    shown = "".join(traceback.format_exception(caught.value)) + repr([cause, vars(cause), adapter])
    assert key not in shown
    assert token not in shown


def gemini_error(message, status, *details):
    return {"error": {"message": message, "status": status, "details": list(details)}}


def gemini_quota(quota_id):
    message = "You exceeded your current quota, please check your plan and billing details."
    violation = {"violations": [{"quotaId": quota_id}]}
    return gemini_error(message, "RESOURCE_EXHAUSTED", violation, {"retryDelay": "14.5s"})


@pytest.mark.parametrize(
    ("status", "body", "cause"),
    [
        (429, gemini_quota("GenerateRequestsPerMinutePerProject"), errors.RateLimitError),
        (429, gemini_quota("GenerateRequestsPerDayPerProject"), errors.QuotaExceededError),
        (429, f"GeminiException - {gemini_quota('RequestsPerDay')}", errors.QuotaExceededError),
        (400, gemini_error("API key not valid.", "INVALID_ARGUMENT"), errors.AuthenticationError),
        (400, "exceeds the maximum number of tokens allowed (9)", errors.ContextOverflowError),
        (400, "Corrupted thought signature.", errors.ReasoningRejectedError),
        (400, "Function call is missing a thought_signature", errors.BadRequestError),
        (None, gemini_error("Try later.", "UNAVAILABLE"), errors.OverloadedError),
        (400, {"message": "Input is too long for requested model."}, errors.ContextOverflowError),
        (429, {"message": "Too many tokens, please wait."}, errors.RateLimitError),
        (400, "You have reached your specified API usage limits.", errors.QuotaExceededError),
        (400, "This model's maximum context length is 4096 tokens", errors.ContextOverflowError),
        (404, "Item with id 'rs_0a' not found.", errors.ReasoningRejectedError),
        (200, {"code": 429, "message": "Busy"}, errors.RateLimitError),
        (None, {"type": "invalid_request_error", "message": "No"}, errors.BadRequestError),
        (None, {"type": "authentication_error", "message": "No"}, errors.AuthenticationError),
        (None, {"type": "api_error", "message": "Internal"}, errors.OverloadedError),
    ],
)
def test_other_providers_errors(status, body, cause):
    assert type(classify(status, body)) is cause


def test_a_quirk_that_a_profile_can_fix_comes_with_its_remedy():
    error = classify(400, {"error": {"message": '"smollm2:135m" does not support thinking'}})
    assert str(error).endswith("In the route's `profile`, set `reasoning_efforts` to [].")


def test_the_wait_is_read_in_every_form():
    def wait(headers, body=""):
        return classify(429, body, headers).retry_after

    in_a_minute = format_datetime(datetime.now(UTC) + timedelta(seconds=60), usegmt=True)
    assert wait({"retry-after-ms": "250", "retry-after": "1"}) == 0.25
    assert wait({"Retry-After": in_a_minute}) == pytest.approx(60, abs=10)
    assert wait({}, gemini_quota("PerMinute")) == 14.5
    assert wait({"retry-after": "-3"}) == 0
    assert [wait({"retry-after": value}) for value in ("soon", "nan", "inf", "")] == [None] * 4
