from pydantic_ai import Agent, BinaryContent
from pydantic_ai.exceptions import ModelConnectionError, ModelRateLimitError
from pydantic_ai.messages import ModelMessagesTypeAdapter

from routing_client.integrations.pydantic_ai import RoutingModel
from tests.client.integrations.drivers.base import INSTRUCTIONS, Answer, Driver


class PydanticAIDriver(Driver):
    rate_limit_error = ModelRateLimitError
    cut_stream_error = ModelConnectionError
    history_link = {"openai_previous_response_id": "auto"}  # noqa: RUF012

    async def say_async(self, text, **extras):
        agent, arguments = self._run(text, **extras)
        if not self.stream:
            result = await agent.run(**arguments)
            return self._answer(result, result.output, [])
        async with agent.run_stream(**arguments) as result:
            texts = result.stream_text(delta=True, debounce_by=None)
            pieces = [] if extras.get("output") else [piece async for piece in texts]
            return self._answer(result, await result.get_output(), pieces)

    def say_blocking(self, text, **extras):
        agent, arguments = self._run(text, **extras)
        if not self.stream:
            result = agent.run_sync(**arguments)
            return self._answer(result, result.output, [])
        with agent.run_stream_sync(**arguments) as result:
            texts = result.stream_text(delta=True, debounce_by=None)
            pieces = [] if extras.get("output") else list(texts)
            return self._answer(result, result.get_output(), pieces)

    def _run(self, text, image=None, output=str, settings=None):
        agent = Agent(RoutingModel(self.client), instructions=INSTRUCTIONS, tools=self.tools)
        stored = self.file.read_bytes() if self.file.exists() else b"[]"
        return agent, {
            "user_prompt": [text, BinaryContent(image, media_type="image/png")] if image else text,
            "message_history": ModelMessagesTypeAdapter.validate_json(stored),
            "conversation_id": self.session_id,
            "output_type": output,
            "model_settings": settings,
        }

    def _answer(self, result, output, pieces):
        self.file.write_bytes(result.all_messages_json())
        response = result.all_messages()[-1]
        usage = response.usage
        tokens = usage.input_tokens, usage.cache_read_tokens, usage.output_tokens
        return Answer(response.text, response.provider_details, tokens, output, pieces)
