"""Reading a request's body within the limits."""

from pydantic_core import from_json
from starlette.requests import Request

from routing_adapters.wire import Json
from routing_client.http.errors import RequestRefused
from routing_history.errors import InvalidInputError
from routing_history.limits import MIB

MAX_BODY_BYTES = 64 * MIB


async def read_json(request: Request) -> Json:
    """The body's JSON object, which is empty if there is no body."""
    if request.headers.get("content-encoding", "identity") != "identity":
        raise RequestRefused(415, "unsupported_encoding", "Send the body without compression.")
    declared = request.headers.get("content-length", "")
    _check_size(int(declared) if declared.isdecimal() and len(declared) < 100 else 0)
    chunks, size = [], 0
    async for chunk in request.stream():
        _check_size(size := size + len(chunk))
        chunks.append(chunk)
    try:
        raw = b"".join(chunks).removeprefix(b"\xef\xbb\xbf")
        body = from_json(raw or b"{}", allow_inf_nan=False, cache_strings="keys")
    except ValueError as error:  # Also for nesting past 200 levels.
        raise InvalidInputError(f"The body cannot be read as JSON in UTF-8: {error}.") from None
    if not isinstance(body, dict):
        raise InvalidInputError("The body must be a JSON object.")
    return body


def _check_size(size: int) -> None:
    if size > MAX_BODY_BYTES:
        limit = f"{MAX_BODY_BYTES // MIB} MiB"
        remedy = "Shrink its attachments, or leave out older messages."
        raise RequestRefused(413, "request_too_large", f"The body is over {limit}. {remedy}")
