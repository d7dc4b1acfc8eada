import asyncio
import base64
import json

import openai

from routing_client.core.tools import Tool
from routing_client.integrations.openai import async_openai_client, openai_client
from tests.client.integrations.drivers.base import INSTRUCTIONS, Answer, Driver


class OpenAIDriver(Driver):
    rate_limit_error = openai.RateLimitError
    cut_stream_error = openai.APIConnectionError
    history_link = {"extra_body": {"previous_response_id": "resp_1"}}  # noqa: RUF012

    async def say_async(self, text, **extras):
        completions = async_openai_client(self.client, self.session_id).chat.completions
        request, pieces = self._request(text, **extras), []
        while True:
            if self.stream:
                async with completions.stream(**request) as stream:
                    chunks = [event.chunk async for event in stream if event.type == "chunk"]
                    completion = _finish(await stream.get_final_completion(), chunks, pieces)
            else:
                completion = await completions.parse(**request)
            if answer := await asyncio.to_thread(self._step, request, completion, pieces):
                return answer

    def say_blocking(self, text, **extras):
        completions = openai_client(self.client, self.session_id).chat.completions
        request, pieces = self._request(text, **extras), []
        while True:
            if self.stream:
                with completions.stream(**request) as stream:
                    chunks = [event.chunk for event in stream if event.type == "chunk"]
                    completion = _finish(stream.get_final_completion(), chunks, pieces)
            else:
                completion = completions.parse(**request)
            if answer := self._step(request, completion, pieces):
                return answer

    def _request(self, text, image=None, output=None, settings=None):
        opening = [{"role": "system", "content": INSTRUCTIONS}]
        messages = json.loads(self.file.read_text()) if self.file.exists() else opening
        if image:
            url = "data:image/png;base64," + base64.b64encode(image).decode()
            text = [
                {"type": "text", "text": text},
                {"type": "image_url", "image_url": {"url": url}},
            ]
        request = {"model": "auto", "messages": [*messages, {"role": "user", "content": text}]}
        if self.tools:
            request["tools"] = list(map(_declare, self.tools))
        if output:
            request["response_format"] = output
        if self.stream:
            request["stream_options"] = {"include_usage": True}
        return request | (settings or {})

    def _step(self, request, completion, pieces):
        message, messages = completion.choices[0].message, request["messages"]
        messages.append(message.model_dump(exclude={"parsed"}))
        for call in message.tool_calls or ():
            tool = next(tool for tool in self.tools if tool.__name__ == call.function.name)
            result = tool(**json.loads(call.function.arguments))
            messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
        if message.tool_calls:
            return None
        self.file.write_text(json.dumps(messages))
        usage = completion.usage
        tokens = usage.prompt_tokens, usage.prompt_tokens_details.cached_tokens
        tokens += (usage.completion_tokens,)
        return Answer(message.content, completion.routing, tokens, message.parsed, pieces)


def _finish(completion, chunks, pieces):
    *spoken, usage = chunks
    assert usage.choices == []
    pieces += filter(None, (chunk.choices[0].delta.content for chunk in spoken))
    completion.routing = spoken[-1].routing
    return completion


def _declare(function):
    tool = Tool(function).declaration
    described = {"name": tool.name, "parameters": tool.parameters, "strict": True}
    return {"type": "function", "function": described}
