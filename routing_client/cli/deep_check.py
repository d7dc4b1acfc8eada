"""`check --deep`: trying on each route what an agent needs from it."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields
from io import BytesIO
from typing import Any

from pydantic import BaseModel

from routing_adapters.errors import BadRequestError, ProviderError
from routing_adapters.protocol import ToolDeclaration
from routing_client.cli.terminal import counted, one_line, show, show_table
from routing_client.client import RoutePersistingRoutingChatClient
from routing_client.core.response import ChatResponse
from routing_client.core.routes import warm_up
from routing_history.errors import RoutingClientError
from routing_history.messages import MediaPart, Message

_TOOL = ToolDeclaration(
    "get_weather",
    "Get the current weather in a city.",
    {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]},
)
_TOOL_QUESTION = Message.user("Call get_weather for Paris, then tell me the weather there.")
# The first row that matches the error, and whose field the route's profile has, is the advice.
_BY_COMPLAINT = (
    (r"max_(completion_)?tokens", "max_tokens_field", "to the name that the server asks for"),
    (r"stream_options|include_usage", "supports_stream_options", "to false"),
    (r"reasoning_content.{0,60}(missing|must|required)", "requires_reasoning_on_calls", "to true"),
    (r"thought.?signature", "requires_signatures", "to true"),
    (r"call.?id|tool_use.{0,3}id", "call_id_pattern", "to the ids that the server takes"),
    (r"alternat", "requires_alternation", "to true"),
    (r"role .{0,3}user.{0,3} after", "requires_reply_to_results", "to true"),
    (r"system (role|message|prompt)", "supports_system_role", "to false"),
    (r"reasoning_effort|support thinking", "reasoning_efforts", "to the efforts that it takes"),
    (r"\bstrict\b", "supports_strict_tools", "to false"),
)
_BY_CHECK = {
    "streaming": [("supports_stream_options", "to false")],
    "tool round": [("supports_tools", "to false")],
    "structured output": [
        ("structured_output", 'to "json" or "none"'),
        ("supports_strict", "to false"),
        ("supports_output_schema", "to false"),
    ],
    "image": [("media_types", "to []")],
    "switch": [("call_id_pattern", "to the ids that the server takes")],
}


class _City(BaseModel):
    name: str
    country: str


class _Unmet(Exception):
    """The route answered, but not as the check needs."""


@dataclass(frozen=True)
class _Result:
    route: str
    check: str
    outcome: str
    advice: str = ""


class DeepCheck:
    """Runs the checks on a client that has no fallbacks, retries or stored sessions."""

    def __init__(
        self, client: RoutePersistingRoutingChatClient, timeouts: dict[str, float | None]
    ) -> None:
        self._client, self._timeouts = client, timeouts
        self._routes = list(timeouts)
        self._tool_rounds: dict[str, Sequence[Message]] = {}

    async def run(self) -> bool:
        """Print the number of calls and then the table. Say whether all went well."""
        with_tools = [name for name in self._routes if self._profile(name).supports_tools]
        calls = sum(2 + self._reads_images(name) for name in self._routes)
        calls += len(with_tools) * (len(self._routes) + 1)
        show(f"This takes {counted(calls, 'short call')}, and a few more if one is refused.")
        own = await asyncio.gather(*map(self._check_route, self._routes))
        switches = await asyncio.gather(*map(self._check_switches, self._routes))
        results = [r for first, second in zip(own, switches, strict=True) for r in first + second]
        show_table(("Route", "Check", "Result"), [(r.route, r.check, r.outcome) for r in results])
        for failed in (failures := [result for result in results if result.advice]):
            show(one_line(f"{failed.route}, {failed.check}: {failed.advice}"), "red")
        return not failures

    async def _check_route(self, name: str) -> list[_Result]:
        with suppress(RoutingClientError):  # Each check then reports it.
            await warm_up(self._client.routes[name])
        checks = {
            "streaming": self._stream,
            "tool round": self._call_tool if self._profile(name).supports_tools else None,
            "structured output": self._fill_schema,
            "image": self._show_image if self._reads_images(name) else None,
        }
        return [await self._try(name, check, run) for check, run in checks.items()]

    async def _check_switches(self, name: str) -> list[_Result]:
        results = []
        for source in (other for other in self._routes if other != name):
            begun = self._tool_rounds.get(source)

            async def go_on(name: str, begun: Any = begun) -> None:
                await self._ask(name, begun, tools=[_TOOL])

            results.append(await self._try(name, f"switch from {source}", go_on if begun else None))
        return results

    async def _try(
        self, name: str, check: str, run: Callable[[str], Awaitable[None]] | None
    ) -> _Result:
        if run is None:
            return _Result(name, check, "skipped")
        try:
            await run(name)
        except (RoutingClientError, _Unmet) as error:
            return _Result(name, check, "FAILED", f"{error} {self._advice(name, check, error)}")
        return _Result(name, check, "ok")

    async def _stream(self, name: str) -> None:
        updates = self._client.dispatch_streaming(
            "Say hello.", route=name, timeout=self._timeouts[name]
        )
        if not "".join([update.text async for update in updates]):
            raise _Unmet("The stream had no text.")

    async def _call_tool(self, name: str) -> None:
        reply = await self._ask(name, [_TOOL_QUESTION], tools=[_TOOL])
        if not reply.tool_calls:
            raise _Unmet("The model did not call the tool.")
        results = [Message.tool(c.id, "Sunny, 21 °C", name=c.name) for c in reply.tool_calls]
        self._tool_rounds[name] = begun = [_TOOL_QUESTION, *reply.messages, *results]
        await self._ask(name, begun, tools=[_TOOL])

    async def _fill_schema(self, name: str) -> None:
        question = [Message.user("Name the capital of France and its country, as JSON.")]
        if (await self._ask(name, question, output_type=_City)).value is None:
            raise _Unmet("The answer was not the JSON that was asked for.")

    async def _show_image(self, name: str) -> None:
        from PIL import Image

        Image.new("RGB", (64, 64), "red").save(png := BytesIO(), "PNG")
        image = MediaPart(media_type="image/png", data=png.getvalue())
        await self._ask(name, [Message.user("In one word, what colour is this?", image)])

    async def _ask(self, name: str, messages: Sequence[Message], **arguments: Any) -> ChatResponse:
        timeout = self._timeouts[name]
        reply = await self._client.dispatch(messages, route=name, timeout=timeout, **arguments)
        for attempt in reply.attempts:  # A recovery that hides a refusal would cost every turn.
            if attempt.error:
                raise attempt.error
        return reply

    def _advice(self, name: str, check: str, error: Exception) -> str:
        is_refusal = isinstance(error, BadRequestError) or getattr(error, "status", 0) == 500
        if "`profile`" in str(error):
            return ""
        if isinstance(error, ProviderError | TimeoutError) and not is_refusal:
            return "No profile field would fix this."
        known = {field.name for field in fields(self._profile(name))}
        rows = [row[1:] for row in _BY_COMPLAINT if re.search(row[0], str(error), re.IGNORECASE)]
        for field, value in [*rows, *_BY_CHECK[check.partition(" from ")[0]]]:
            if field in known:
                return f"In the route's `profile`, set `{field}` {value}."
        return "No profile field would fix this."

    def _profile(self, name: str) -> Any:
        return self._client._routes.get(name).profile

    def _reads_images(self, name: str) -> bool:
        return bool({"image/png", "image/*"} & self._profile(name).media_types)
