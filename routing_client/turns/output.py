"""Reading an answer as the call's `output_type`."""

from pydantic import BaseModel, ValidationError

from routing_adapters.wire.output import final_json
from routing_client.core.errors import StructuredOutputError
from routing_client.core.tools import describe_problems
from routing_history.messages import Message


def parse_output(answer: Message, model: type[BaseModel]) -> BaseModel:
    try:
        return model.model_validate_json(final_json(answer))
    except ValidationError as error:
        route = answer.origin and answer.origin.route
        raise StructuredOutputError(
            f"The answer of route {route!r} is not a valid {model.__name__}: "
            f"{describe_problems(error)}. It is on this error as `.reply`. Repeat the turn, "
            "or use a stronger route."
        ) from error
