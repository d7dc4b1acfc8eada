"""Asking for a structured answer, and reading it."""

import json
from typing import Any

from langchain_core.exceptions import ModelRefusalError
from langchain_core.messages import AIMessage
from langchain_core.output_parsers import JsonOutputParser, PydanticOutputParser
from langchain_core.outputs import Generation
from langchain_core.utils.function_calling import convert_to_json_schema


def response_format(schema: Any) -> Any:
    """A class or a JSON schema as OpenAI's `response_format`, which it may already be."""
    formats = ("text", "json_object", "json_schema")
    if schema is None or (isinstance(schema, dict) and schema.get("type") in formats):
        return schema
    if isinstance(schema, dict) and not {"name", "function"} & schema.keys():
        whole = schema  # LangChain's conversion needs a title, and cuts recursive schemas.
    elif isinstance(schema, dict) and "schema" in schema:
        return {"type": "json_schema", "json_schema": schema}
    elif hasattr(schema, "model_json_schema"):
        whole = schema.model_json_schema()
    else:
        whole = convert_to_json_schema(schema)
    return {"type": "json_schema", "json_schema": {"name": whole.get("title"), "schema": whole}}


class AnswerParser(JsonOutputParser):
    """Reads JSON text or a call's arguments, and tells a refusal from a malformed answer."""

    def parse_result(self, result: list[Generation], *, partial: bool = False) -> Any:
        if isinstance(message := getattr(result[0], "message", None), AIMessage):
            metadata = message.response_metadata
            if metadata.get("refused") or metadata.get("finish_reason") == "content_filter":
                reason = str(message.text) or "The provider blocked the answer."
                raise ModelRefusalError(reason, raw_message=message)
            if message.tool_calls:
                result = [Generation(text=json.dumps(message.tool_calls[0]["args"]))]
        if self.pydantic_object is None:
            return super().parse_result(result, partial=partial)
        parser = PydanticOutputParser(pydantic_object=self.pydantic_object)
        return parser.parse_result(result, partial=partial)
