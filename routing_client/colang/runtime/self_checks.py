"""The actions behind the built-in rails. Each asks the dialog's model a yes-or-no question."""

import re
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from routing_adapters.options import ChatOptions
from routing_client.colang.runtime.generation import DialogModel
from routing_client.colang.runtime.state import Entry
from routing_client.colang.runtime.transcript import quote
from routing_client.colang.syntax.values import as_text

Variables = Mapping[str, Any]

_BRIEFLY = ChatOptions(temperature=0, max_tokens=32, reasoning_effort="none")
_VERDICT = re.compile(r"\W*(?:answer\W+)?(yes|no|unsafe|safe)\b", re.IGNORECASE)


async def _input_is_allowed(model: DialogModel, variables: Variables) -> bool:
    return await _verdict(model, "self_check_input", variables) in ("no", "safe")


async def _output_is_allowed(model: DialogModel, variables: Variables) -> bool:
    return await _verdict(model, "self_check_output", variables) in ("no", "safe")


async def _accuracy(model: DialogModel, variables: Variables) -> float:
    if not as_text(variables["relevant_chunks"] or "").strip():
        return 1.0  # There is nothing to check it against.
    return float(await _verdict(model, "self_check_facts", variables) == "yes")


async def _is_made_up(model: DialogModel, variables: Variables) -> bool:
    """What a model makes up seldom comes out the same when it is asked again."""
    question = [Entry(by="user", text=as_text(variables["user_message"]))]
    others = {"relevant_chunks": "\n".join([await model.general_reply(question) for _ in range(2)])}
    return await _verdict(model, "self_check_hallucination", {**variables, **others}) != "yes"


async def _verdict(model: DialogModel, task: str, variables: Variables) -> str | None:
    """None for an answer that is neither, which every caller takes as a reason to block."""
    said, answer, evidence = (
        quote(as_text(variables[name] or ""))[1:-1]  # A prompt puts its own quotes around it.
        for name in ("user_message", "bot_message", "relevant_chunks")
    )
    prompt = model.examples.prompts.render(
        task,
        instructions="\n".join(model.dialog.config.instructions),
        user_message=said,
        bot_response=answer,
        evidence=evidence,
    )
    completion = await model.context.ask(model.llm, prompt, task=task, options=_BRIEFLY)
    found = _VERDICT.match(completion.message.text)
    return found[1].lower() if found else None


SELF_CHECKS: dict[str, Callable[[DialogModel, Variables], Awaitable[Any]]] = {
    "self_check_input": _input_is_allowed,
    "self_check_output": _output_is_allowed,
    "self_check_facts": _accuracy,
    "self_check_hallucination": _is_made_up,
    "check_facts": _accuracy,  # Older configurations use these two names.
    "check_hallucination": _is_made_up,
}
