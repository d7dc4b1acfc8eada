"""Reading an answer as the call's `output_type`."""

import re
from itertools import takewhile

from pydantic import BaseModel, ValidationError

from routing_client.core.errors import StructuredOutputError
from routing_client.core.tools import describe_problems
from routing_history.messages import Message


def parse_output(answer: Message, model: type[BaseModel]) -> BaseModel:
    # Remarks may come before a server-side tool, and a model that is only asked for JSON, and
    # not held to it, often adds a code fence.
    closing = takewhile(lambda part: part.type != "server_tool", reversed(answer.parts))
    text = "".join([part.text for part in closing if part.type == "text"][::-1])
    text = re.sub(r"\A```(?:json)?|```\Z", "", text.strip())
    try:
        return model.model_validate_json(text)
    except ValidationError as error:
        route = answer.origin and answer.origin.route
        raise StructuredOutputError(
            f"The answer of route {route!r} is not a valid {model.__name__}: "
            f"{describe_problems(error)}. It is on this error as `.reply`. Repeat the turn, "
            "or use a stronger route."
        ) from error
