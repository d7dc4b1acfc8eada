"""Call ids, and names of tools and parameters, that every target accepts."""

import hashlib
import json
import re
from collections.abc import Container, Iterable, Mapping
from itertools import count

from routing_adapters.profile import Profile
from routing_history.messages import ToolCallPart

_TOOL_NAME = re.compile(r"[a-zA-Z_][a-zA-Z0-9_-]{0,63}")


def valid_call_id(call_id: str, position: str, pattern: str, taken: Container[str]) -> str:
    """`call_id` if the target takes it and it is still free, else a stand-in."""
    # LiteLLM hides Gemini's signature in the id, behind this marker.
    if re.fullmatch(pattern, call_id) and call_id not in taken and "__thought__" not in call_id:
        return call_id
    candidates = ("c" + _digest(f"{position}:{n}:{call_id}", 8) for n in count())
    return next(candidate for candidate in candidates if candidate not in taken)


def valid_tool_name(name: str) -> str:
    """The name itself, or a readable one whose hash keeps `a.b` apart from `a/b` and `a_b`."""
    if _TOOL_NAME.fullmatch(name):
        return name
    readable = re.sub(r"^(?![a-zA-Z_])|[^a-zA-Z0-9_-]", "_", name)
    return f"{readable[:55]}_{_digest(name, 8)}"


def _digest(text: str, length: int) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:length]


def sent_name(tool: str, profile: Profile) -> str:
    """What the target calls a tool."""
    return tool if profile.verbatim else valid_tool_name(tool)


def sent_parameters(names: Iterable[str], profile: Profile) -> dict[str, str]:
    """A stand-in for each name of a parameter that the target would refuse."""
    pattern = profile.parameter_name_pattern
    refused = (name for name in names if pattern and not re.fullmatch(pattern, name))
    return {
        name: f"{re.sub(r'[^a-zA-Z0-9_]', '_', name)[:55]}_{_digest(name, 8)}" for name in refused
    }


def with_parameters(call: ToolCallPart, names: Mapping[str, str]) -> ToolCallPart:
    """The call with these parameters renamed."""
    if not names or names.keys().isdisjoint(arguments := call.arguments):
        return call
    renamed = {names.get(name, name): value for name, value in arguments.items()}
    return call.model_copy(update={"raw_arguments": json.dumps(renamed, ensure_ascii=False)})
