"""The blocking side: a model loaded into mistral.rs, and one answer being generated."""

import re
import threading
from collections.abc import Sequence
from functools import partial
from typing import Any

from routing_adapters.errors import BadRequestError, ContextOverflowError, ProviderError
from routing_adapters.providers.environment import environment_defaults
from routing_adapters.providers.local import files
from routing_history.errors import ConfigurationError
from routing_history.extras import requires_extra

Chat = Sequence[tuple[str, str]]
"""Each message's role and text."""

_ZERO_WIDTH_SPACE = "\u200b"


class Engine:
    """A loaded model. It batches the requests of any number of threads."""

    def __init__(self, model: str) -> None:
        # The engine reads its log level once, and writes to the terminal past Python's logging.
        quiet = {"RUST_LOG": "off"}
        with environment_defaults(quiet), requires_extra("local"):
            import mistralrs
        folder = files.fetch(model)
        tokens = "|".join(map(re.escape, files.control_tokens(folder)))
        self._control_token = re.compile(tokens) if tokens else None
        self._sending = threading.Lock()
        self._request_type: Any = mistralrs.ChatCompletionRequest
        which: Any = mistralrs.Which.Plain(model_id=str(folder.resolve()))
        try:
            with environment_defaults(quiet):
                self._runner = mistralrs.Runner(which, token_source="none")
        except ValueError as error:
            raise ConfigurationError(
                f"mistral.rs cannot load the local model {model!r}: {error}. Check that its "
                "architecture is one that mistral.rs supports, and that its files are whole."
            ) from error

    def start(self, messages: Chat, settings: dict[str, Any]) -> Any:
        """An iterator of chunks. The engine generates until the last reference to it is gone."""
        chat = [{"role": role, "content": self._as_text(text)} for role, text in messages]
        request = self._request_type(messages=chat, model="default", stream=True, **settings)
        with self._sending:  # The runner refuses a second thread while it takes a request.
            return self._runner.send_chat_completion_request(request)

    def _as_text(self, text: str) -> str:
        """Break up control tokens, with which a message could end its turn and forge another."""
        if self._control_token is None:
            return text
        return self._control_token.sub(lambda m: m[0][0] + _ZERO_WIDTH_SPACE + m[0][1:], text)


class Generation:
    """Holds the only reference to a running answer, so that `stop` really stops it."""

    def __init__(self, engine: Engine, messages: Chat, settings: dict[str, Any]) -> None:
        self._start = partial(engine.start, messages, settings)
        self._chunks: Any = None
        self._stopped = False

    def next_chunk(self) -> Any:
        """Wait for the next chunk; None after the last."""
        try:
            if self._chunks is None and not self._stopped:
                self._chunks = self._start()
            return next(self._chunks or iter(()), None)
        except (ValueError, TypeError) as error:  # The engine has no types of its own.
            raise _classify(str(error)) from error
        finally:
            if self._stopped:  # It was cancelled while this thread was starting it.
                self._chunks = None

    def stop(self) -> None:
        self._stopped, self._chunks = True, None


def _classify(message: str) -> ProviderError:
    if "sequence length is greater" in message:
        return ContextOverflowError("The conversation is longer than the local model's window.")
    return BadRequestError(f"The local model refused the request: {message}")
