"""The private names of Pydantic AI that we rely on. A test fails if one of them changes."""

from typing import Any

from pydantic_ai._run_context import get_current_run_context
from pydantic_ai.models import Model

__all__ = ["FeedbackRenderingModel", "get_current_run_context"]


class FeedbackRenderingModel(Model[Any]):
    """A model that gets retry feedback as a part of its own, and not as if the user had said it."""

    _renders_retry_feedback = True
