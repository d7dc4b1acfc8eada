"""The docs, the examples and the defaults name no model that an installed SDK lists as ending."""

import inspect
import re
from pathlib import Path

from anthropic._data.deprecated_models import DEPRECATED_MODELS
from openai.types.shared import chat_model

ROOT = Path(__file__).parents[1]


def ending_models():
    listed = re.findall(r'(?m)^- ("[^:]+):\s+[^"]*?\d{4}-\d\d-\d\d', inspect.getsource(chat_model))
    return {*re.findall(r'"([^"]+)"', " ".join(listed)), *DEPRECATED_MODELS}


def test_the_sdks_lists_can_still_be_read():
    assert {"gpt-5-mini", "gpt-4.1"} < ending_models() and DEPRECATED_MODELS


def test_no_model_that_we_suggest_has_a_shutdown_date():
    patterns = (
        "README.md",
        "docs/**/*.md",
        "examples/**/*.py",
        "examples/**/*.toml",
        "routing_client/**/*.py",
    )
    ending = ending_models()
    found = {
        (str(path.relative_to(ROOT)), name)
        for pattern in patterns
        for path in ROOT.glob(pattern)
        for name in re.findall(r"""[:"'/`]([a-z][\w.-]*\w)""", path.read_text(encoding="utf-8"))
        if name in ending
    }
    assert found == set()
