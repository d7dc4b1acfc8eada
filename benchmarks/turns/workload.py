"""The conversation that every contender holds."""

import json

MARK = "MSG:"
"""Stands once in each message, so that the provider can count the messages that reach it."""
MODEL = "bench-model"  # Unknown to the price list, so that no context window shortens a history.
_WORDS = "The quick brown fox jumps over the lazy dog, and then it runs off into the wood. " * 5


def text(label):
    return f"{MARK} {label} {_WORDS}"[:400]


def pieces(count):
    """A streamed answer. LiteLLM stops a stream whose chunks are all alike."""
    return [f"w{n} " for n in range(count)]


def history(size):
    """`size` OpenAI messages (an even number), a tenth of them tool calls or results."""
    messages = []
    while len(messages) < size:
        n = len(messages)
        messages.append({"role": "user", "content": text(n)})
        if n % 20 == 0 and n + 4 <= size:
            function = {"name": "lookup", "arguments": json.dumps({"query": text(n)})}
            call = {"id": f"call_{n}", "type": "function", "function": function}
            messages.append({"role": "assistant", "content": None, "tool_calls": [call]})
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": text(n)})
        messages.append({"role": "assistant", "content": text(n)})
    return messages


def check_whole(reply, expected):
    """The provider's reply says how many messages it got."""
    if (seen := int(reply.split()[1])) != expected:
        raise AssertionError(f"the provider got {seen} messages of {expected}")
