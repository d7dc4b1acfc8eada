"""Requests in the shapes that coding agents send, and a route that answers them."""

import json

import httpx2

from routing_client import Completion, Message, Profile, ToolCallPart, Usage

CHAT, RESPONSES, MESSAGES = "/v1/chat/completions", "/v1/responses", "/v1/messages"
SDK = {"x-session-id": "s"}
CLAUDE_CODE = {"user-agent": "claude-cli/2.1.358 (external, cli)", "x-claude-code-session-id": "s"}
CODEX = {"user-agent": "codex_exec/0.177.4", "session-id": "s", "thread-id": "s"}
OPENCODE = {"user-agent": "opencode/1.19.5", "x-session-id": "s"}
SCHEMA = {"type": "object", "properties": {"line": {"type": "string"}}}
_TOOLS = {
    CHAT: {"type": "function", "function": {"name": "shell", "parameters": SCHEMA}},
    RESPONSES: {"type": "function", "name": "shell", "parameters": SCHEMA},
    MESSAGES: {"name": "shell", "input_schema": SCHEMA},
}


def body_for(path, items, more_tools=(), **fields):
    transcript = {"input": items, "store": False} if path == RESPONSES else {"messages": items}
    return {"model": "auto", "tools": [_TOOLS[path], *more_tools], **transcript, **fields}


def post(url, path, items, headers=SDK, **fields):
    body = body_for(path, items, **fields)
    return httpx2.post(url + path, json=body, headers=headers, timeout=60)


def events_in(reply):
    return [json.loads(line[6:]) for line in reply.text.splitlines() if line.startswith("data: {")]


def user(*texts):
    return {"role": "user", "content": [{"type": "text", "text": text} for text in texts]}


def assistant(text):
    return {"role": "assistant", "content": text}


def tool_round(path, call_id, output="done"):
    """A call of the shell and its result."""
    if path == RESPONSES:
        return [
            {"type": "function_call", "call_id": call_id, "name": "shell", "arguments": "{}"},
            {"type": "function_call_output", "call_id": call_id, "output": output},
        ]
    if path == CHAT:
        call = {"id": call_id, "type": "function", "function": {"name": "shell", "arguments": "{}"}}
        result = {"role": "tool", "tool_call_id": call_id, "content": output}
        return [{"role": "assistant", "tool_calls": [call]}, result]
    call = {"type": "tool_use", "id": call_id, "name": "shell", "input": {}}
    result = {"type": "tool_result", "tool_use_id": call_id, "content": output}
    return [assistant([call]), {"role": "user", "content": [result]}]


class Model:
    """Calls the shell when it is told to run something, and counts its input as a provider does."""

    CALL_ID = "call_0123456789abcdef"

    def __init__(self, window=None):
        self.profile = Profile(context_window=window)
        self.requests = []

    async def complete(self, request):
        self.requests.append(request)
        size = sum(len(message.text) for message in request.messages)
        usage = Usage(input_tokens=size // 4 + 1, output_tokens=1)
        if "Run" not in request.messages[-1].text:
            return Completion(Message.assistant("ok"), usage=usage)
        call = ToolCallPart(id=self.CALL_ID, name="shell")
        return Completion(Message.assistant(call), "tool_calls", usage=usage)
