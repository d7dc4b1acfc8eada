"""An adapter of your own, which streams and reports usage. Needs no key."""

from collections.abc import AsyncIterator

from routing_client import (
    ChatRequest,
    Completion,
    Delta,
    Message,
    Profile,
    RoutePersistingRoutingChatClient,
    Usage,
)


class RecapAdapter:
    """Repeats what the user has said so far. A real one would call its provider here."""

    model = "recap-1"
    profile = Profile(context_window=2048, media_types=frozenset(), supports_tools=False)

    async def complete(self, request: ChatRequest) -> Completion:
        said = " ".join(message.text for message in request.messages if message.role == "user")
        usage = Usage(input_tokens=len(said.split()), output_tokens=len(said.split()) + 2)
        return Completion(Message.assistant(f"You said: {said}"), usage=usage)

    async def stream(self, request: ChatRequest) -> AsyncIterator[Delta | Completion]:
        completion = await self.complete(request)
        for character in completion.message.text:
            yield Delta(character)
        yield completion


with RoutePersistingRoutingChatClient({"recap": RecapAdapter()}).sync as client:
    client.get_response("I'm Ada.", session_id="s")
    for update in client.get_streaming_response("I like engines.", session_id="s"):
        print(update.text, end="", flush=True)
    print("\nTokens:", client.get_usage("s")[0].usage.total_tokens)
