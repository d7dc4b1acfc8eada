"""A request in a provider's format, answered by the client in the same format."""

from collections.abc import AsyncGenerator, Awaitable, Hashable, Sequence
from typing import Any

from pydantic_core import to_json

from routing_adapters.errors import ProviderError
from routing_adapters.protocol import Delta
from routing_adapters.wire import Json
from routing_adapters.wire.answers import Answer
from routing_adapters.wire.inward import InboundRequest
from routing_client.client import RoutePersistingRoutingChatClient
from routing_client.core.inputs import CheckedMessages, read_messages
from routing_client.core.response import ChatResponse, ChatUpdate
from routing_client.core.streaming import ResponseStream
from routing_client.transcripts.cache import fingerprints_of, put_back, take
from routing_client.transcripts.envelopes import shown_message
from routing_client.transcripts.metadata import route_metadata, stands_in_for_json
from routing_client.transcripts.recall import Context, Recall, digest
from routing_client.transcripts.scope import Scope, incarnation_of, is_erased
from routing_client.transcripts.settings import AUTO, read_options, read_route
from routing_history.messages import Message
from routing_history.usage import Usage


class Exchange:
    """A checked request, and its answer either whole or as a stream.

    `arguments` are for `dispatch`, over those that the request gives.
    """

    def __init__(
        self,
        client: RoutePersistingRoutingChatClient,
        request: InboundRequest,
        scope: Scope,
        **arguments: Any,
    ) -> None:
        self.request, self._client, self._scope = request, client, scope
        self.route: str | None = None
        """Who is answering, once that is known."""
        self._recall: Recall | None = None
        self._incarnation: str | None = None
        self._users = _users_of(request.settings)
        self._arguments: dict[str, Any] = {
            "session_id": scope.session_id,
            "route": read_route(client, request.model),
            "tools": request.tools,
            "options": read_options(request.settings),
            "output_type": request.output_schema,
            **arguments,
        }

    async def whole(self) -> Json:
        reply = await self._call(await self._read_input())
        self._note_route(reply.route)
        body = self.request.writer.whole(self._answer(reply))
        await self._keep_unless_erased(reply)
        return body

    async def events(self) -> AsyncGenerator[bytes, None]:
        writer = self.request.writer
        async with self._stream(await self._read_input()) as stream:
            async for update in stream:
                self._note_route(update.route)
                events = writer.delta(update.route or AUTO, self._delta(update))
                if update.response:
                    events += writer.finish(self._answer(update.response))
                    await self._keep_unless_erased(update.response)
                if events:
                    yield writer.encode(events, last=update.response is not None)

    def _call(self, messages: Sequence[Message]) -> Awaitable[ChatResponse]:
        return self._client.dispatch(self._instructed(messages), **self._arguments)

    def _stream(self, messages: Sequence[Message]) -> ResponseStream:
        return self._client.dispatch_streaming(self._instructed(messages), **self._arguments)

    def _instructed(self, messages: Sequence[Message]) -> Sequence[Message]:
        """The instructions are a message in every format, so that hooks see them."""
        if not self.request.instructions:
            return messages
        return CheckedMessages(
            [*read_messages(Message.system(self.request.instructions)), *messages]
        )

    async def _read_input(self) -> Sequence[Message]:
        items, read_item = self.request.items, self.request.read_item
        fingerprints = fingerprints_of(items)
        is_side_call = bool(self._arguments.get("side_call"))
        # Those that have no session to themselves are told apart by how they open.
        has_session = self._scope.session_id and not is_side_call
        opening = None if has_session else hash(tuple(fingerprints[:2]))
        key: Hashable = (read_item, self._scope, self._users, opening, is_side_call)
        transcript = take(self._client, key)
        sent = transcript.read(items, fingerprints, read_item)
        self._incarnation = await self._open_session()
        setup = digest(to_json(self._setup()).decode())
        context = Context(self._scope, self._incarnation, self._users, setup, is_side_call)
        self._recall = Recall(self._client._store, context, sent)
        await self._recall.restore(transcript.recall)
        transcript.recall = self._recall
        put_back(self._client, key, transcript)
        return self._recall.messages

    async def _open_session(self) -> str | None:
        """The session's incarnation, if it exists. With no session, a marker takes its place."""
        if self._scope.session_id is None:
            self._scope = await self._scope.marked(self._client._store)
        return await incarnation_of(self._client, self._scope.session_id)

    def _setup(self) -> list[object]:
        """What a reply depends on, beside the transcript."""
        request = self.request
        return [request.instructions, request.tools, request.server_tools, request.output_schema]

    async def _keep_unless_erased(self, reply: ChatResponse) -> None:
        """Runs before the caller has the end of the answer, since its next call may need this."""
        if self._must_store(reply) and (
            await self._scope.has_lost_marker(self._client._store)
            or await is_erased(self._client, self._scope.session_id, self._incarnation)
        ):
            return
        await self._keep(reply)

    def _must_store(self, reply: ChatResponse) -> bool:
        return self._recall is not None and self._recall.must_store(reply.messages[-1])

    async def _keep(self, reply: ChatResponse) -> None:
        if self._recall is not None:
            await self._recall.keep(reply.messages[-1], shown_message(reply))

    def _note_route(self, route: str | None) -> None:
        self.route = route or self.route

    def _delta(self, update: ChatUpdate) -> Delta:
        calls = (update.call_piece,) if update.call_piece else ()
        is_refusal = update.is_refusal or self._is_refusal(update.route, update.text)
        return Delta(update.text, update.reasoning, calls, is_refusal, update.usage)

    def _answer(self, reply: ChatResponse) -> Answer:
        if reply.finish_reason == "error":  # No format has a finish reason for it.
            raise ProviderError(
                f"Route {reply.route!r} broke off in the middle of its answer. Retry."
            )
        # A caller would parse what is left of a blocked answer as the JSON that it asked for.
        is_blocked = reply.finish_reason == "content_filter" and self.request.output_schema
        is_prose = self._is_refusal(reply.route, reply.text) and not reply.tool_calls
        return Answer(
            message=shown_message(reply),
            finish_reason=reply.finish_reason,
            usage=self._usage(reply),
            model=reply.route or AUTO,
            stop_sequence=reply.stop_sequence,
            is_refusal=reply.is_refusal or is_prose or bool(is_blocked and reply.text),
            extra_fields={"routing": self._metadata(reply)},
        )

    def _usage(self, reply: ChatResponse) -> Usage:
        return reply.usage

    def _metadata(self, reply: ChatResponse) -> Json:
        return route_metadata(reply)

    def _is_refusal(self, route: str | None, text: str) -> bool:
        return self.request.output_schema is not None and stands_in_for_json(route, text)


def _users_of(settings: Json) -> tuple[str, ...]:
    """The fields by which OpenAI's and Anthropic's callers name their own users."""
    metadata = settings.get("metadata")
    named = [settings.get("user"), settings.get("safety_identifier")]
    named.append(metadata.get("user_id") if isinstance(metadata, dict) else None)
    return tuple(map(repr, named)) if any(name is not None for name in named) else ()
