"""Pydantic AI's private names, which `integrations/pydantic_ai/_internals.py` relies on."""

from pydantic_ai import Agent
from pydantic_ai.messages import ModelResponse, TextPart
from pydantic_ai.models import Model
from pydantic_ai.models.function import FunctionModel

from routing_client.integrations.pydantic_ai._internals import get_current_run_context


def test_a_model_can_still_ask_for_retry_feedback():
    assert getattr(Model, "_renders_retry_feedback", None) is False, (
        "Pydantic AI has changed `Model._renders_retry_feedback`. Update `_internals.py`."
    )


async def test_a_model_can_still_read_the_runs_conversation_id():
    async def answer(messages, info):
        run = get_current_run_context()
        return ModelResponse([TextPart(run.conversation_id if run else "no run")])

    result = await Agent(FunctionModel(answer)).run("Hi", conversation_id="ada")

    assert result.output == "ada", (
        "Pydantic AI has changed `get_current_run_context`. Update `_internals.py`."
    )
