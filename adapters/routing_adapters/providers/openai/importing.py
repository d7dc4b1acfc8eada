"""Collecting the items of a stored conversation, or of a chain of stored responses."""

import re
from collections.abc import AsyncGenerator, Callable, Iterator, Mapping
from contextlib import aclosing, contextmanager
from typing import Any

from routing_adapters.transport.connection import BorrowedConnection, Connection, translate
from routing_adapters.transport.credentials import hiding
from routing_adapters.transport.failures import malformed_reply
from routing_adapters.transport.vendors import OPENAI
from routing_adapters.wire import Json
from routing_adapters.wire.responses.transcripts import name_results, note_item, read_transcript
from routing_history.errors import ConfigurationError, InvalidInputError, RoutingClientError
from routing_history.messages import Message

_REMOTE_ID = re.compile(r"(resp|conv)_[\w=.-]+", re.ASCII)
_PAGE_SIZE = 100
_RETRIES = 2  # This is no model call, so nothing above it retries.
# The API leaves these out unless it is asked.
_INCLUDE = [
    "message.input_image.image_url",
    "code_interpreter_call.outputs",
    "file_search_call.results",
    "web_search_call.action.sources",
]


async def fetch_openai_conversation(
    remote_id: str, *, base_url: str | None = None, api_key: str | None = None, client: Any = None
) -> list[Message]:
    """The messages of a conversation (`conv_…`), or of a response (`resp_…`) and all before it.

    `client` is an `AsyncOpenAI` of your own, in place of `base_url` and `api_key`.
    """
    if not isinstance(remote_id, str) or not _REMOTE_ID.fullmatch(remote_id := remote_id.strip()):
        raise InvalidInputError(
            "That is not the id of something that OpenAI stores. Give the last response's id "
            "(resp_…) or a conversation's (conv_…)."
        )
    connection = _connect(base_url, api_key, client)
    async with aclosing(connection):
        with _translating_errors(connection, remote_id), await connection.client() as sdk:
            store = _OpenAIReader(sdk.with_options(max_retries=_RETRIES), connection.headers())
            read = store.conversation if remote_id.startswith("conv_") else store.chain
            return name_results(read_transcript(await read(remote_id), imported=True))


class _OpenAIReader:
    """Reads from OpenAI. Items come back as dicts, oldest first."""

    def __init__(self, sdk: Any, headers: Mapping[str, Any]) -> None:
        self._sdk, self._headers = sdk, headers

    async def conversation(self, conversation_id: str) -> list[Json]:
        listing = self._listed(self._sdk.conversations.items.list, conversation_id)
        return [item async for item in listing]

    async def chain(self, response_id: str) -> list[Json]:
        """Servers differ on whether a response lists its ancestors' items, so both are read."""
        response = await self._response(response_id)
        if response.get("conversation"):
            return await self._conversation_until(response)
        steps: list[list[Json]] = []  # newest first
        known: set[str] = set()
        visited = {response_id}
        while (inputs := await self._inputs_unless_known(response["id"], known)) is not None:
            steps.append([*inputs, *response["output"]])
            known.update(item["id"] for item in steps[-1] if item.get("id"))
            previous = response.get("previous_response_id")
            if not previous or previous in visited:
                break
            visited.add(previous)
            try:
                response = await self._response(previous)
            except Exception as error:
                if not _is_not_found(error):
                    raise
                gone = f"Earlier messages may be missing: OpenAI no longer has {previous}."
                steps.append([note_item(gone)])
                break
        return list(_without_repeats(reversed(steps)))

    async def _conversation_until(self, response: Json) -> list[Json]:
        items = await self.conversation(response["conversation"]["id"])
        answered = {item.get("id") for item in response["output"]}
        ends = [n for n, item in enumerate(items, 1) if item.get("id") in answered]
        return items[: ends[-1]] if ends else items

    async def _inputs_unless_known(self, response_id: str, known: set[str]) -> list[Json] | None:
        """None if a later response has listed them, and with them everything before."""
        items: list[Json] = []
        async with aclosing(
            self._listed(self._sdk.responses.input_items.list, response_id)
        ) as rest:
            async for item in rest:
                if not items and item.get("id") in known:
                    return None
                items.append(item)
        return items

    async def _response(self, response_id: str) -> Json:
        retrieve = self._sdk.responses.retrieve
        return _as_json(await retrieve(response_id, include=_INCLUDE, extra_headers=self._headers))

    async def _listed(self, list_items: Callable[..., Any], id: str) -> AsyncGenerator[Json, None]:
        query = {"order": "asc", "limit": _PAGE_SIZE, "include": _INCLUDE}
        seen = set()
        async for item in list_items(id, **query, extra_headers=self._headers):
            fields = _as_json(item)
            if fields.get("id") and fields["id"] in seen:  # It would page for ever.
                raise malformed_reply("its pages repeat themselves")
            seen.add(fields.get("id"))
            yield fields


def _without_repeats(steps: Iterator[list[Json]]) -> Iterator[Json]:
    seen = set()
    for item in (item for step in steps for item in step):
        if not item.get("id") or item["id"] not in seen:
            seen.add(item.get("id"))
            yield item


def _as_json(model: Any) -> Json:
    return dict(model.to_dict(mode="json", warnings=False))


def _connect(
    base_url: str | None, api_key: str | None, client: Any
) -> Connection | BorrowedConnection:
    if client is None:
        return Connection(
            OPENAI, base_url=base_url, api_key=api_key, api_key_env=None, headers={}, timeout=None
        )
    if base_url or api_key:
        raise ConfigurationError(
            "A `client` brings its own address and key. Remove `base_url` and `api_key`."
        )
    return BorrowedConnection(OPENAI, client, headers={}, timeout=None)


@contextmanager
def _translating_errors(
    connection: Connection | BorrowedConnection, remote_id: str
) -> Iterator[None]:
    with hiding(connection.secrets()):
        try:
            yield
        except RoutingClientError:
            raise
        except Exception as error:
            if _is_not_found(error):
                raise InvalidInputError(
                    f"{connection.endpoint} has no {remote_id}. Check the id, and that the key is "
                    "of the same project. Responses expire, and store=false keeps none."
                ) from error
            raise translate(error, connection.endpoint) or malformed_reply(error) from error


def _is_not_found(error: Exception) -> bool:
    return getattr(error, "status_code", None) == 404
