"""Asking for a structured answer, and reading it."""

import json
from typing import Any

from langchain_core.exceptions import ModelRefusalError
from langchain_core.messages import AIMessage
from langchain_core.output_parsers import JsonOutputParser, PydanticOutputParser
from langchain_core.outputs import Generation
from langchain_core.utils.function_calling import convert_to_json_schema

from routing_adapters.protocol import OutputSchema
from routing_client.transcripts.metadata import stands_in_for_json
from routing_client.transcripts.settings import AUTO, read_output_type


def read_schema(schema: Any) -> OutputSchema | None:
    """LangChain also takes a schema as a tool's declaration, a `TypedDict` or a dataclass."""
    match schema:
        case {"name": name, "schema": whole}:
            return OutputSchema(name, whole)
        case {"name": _} | {"function": _}:
            schema = convert_to_json_schema(schema)
        # Nothing else is converted, since that needs a title and cuts recursive schemas.
        case _ if callable(schema) and not hasattr(schema, "model_json_schema"):
            schema = convert_to_json_schema(schema)
    return read_output_type(schema)


class AnswerParser(JsonOutputParser):
    """Reads JSON text or a call's arguments, and tells a refusal from a malformed answer."""

    def parse_result(self, result: list[Generation], *, partial: bool = False) -> Any:
        if isinstance(message := getattr(result[0], "message", None), AIMessage):
            if _declines(message):
                reason = str(message.text) or "The provider blocked the answer."
                raise ModelRefusalError(reason, raw_message=message)
            if message.tool_calls:
                result = [Generation(text=json.dumps(message.tool_calls[0]["args"]))]
        if self.pydantic_object is None:
            return super().parse_result(result, partial=partial)
        parser = PydanticOutputParser(pydantic_object=self.pydantic_object)
        return parser.parse_result(result, partial=partial)


def _declines(message: AIMessage) -> bool:
    metadata = message.response_metadata
    if metadata.get("refused") or metadata.get("finish_reason") == "content_filter":
        return True
    return not message.tool_calls and stands_in_for_json(metadata.get("route", AUTO), message.text)
