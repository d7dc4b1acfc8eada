"""A dialog's config.yml."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import Any, NamedTuple

import yaml
from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from routing_client.colang.errors import ColangError, Location, Problem, excerpt
from routing_client.colang.limits import MAX_NESTING
from routing_client.colang.syntax import values
from routing_client.core.text_files import check_yaml_size

_Path = Sequence[str | int]
_IGNORED = {
    "models": "the dialog's `llm` answers",
    "rails.actions": "every action is awaited",
    "enable_multi_step_generation": "the model chooses one step at a time",
    "rails.input.parallel": "rails run one after another",
    "rails.output.parallel": "rails run one after another",
    "rails.output.streaming": "a reply is checked and sent whole",
}
# Without these a dialog would lose a guard or a part of its script.
_ESSENTIAL = ("rails", "flows", "user_messages", "bot_messages", "import_paths")
_STRAY_KEY = r"(?i)(guard|(input|output)\W?_?)?rails?(\..*)?|input|output|retrieval|dialog"
_SIDES = ("input", "output", "retrieval")
_RAILS_IN_TEXT = re.compile(r"^\s*rails:\s*\n\s*(input|output):", re.MULTILINE)


class _Section(BaseModel):
    model_config = ConfigDict(extra="allow", coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _skip_empty_keys(cls, given: Any) -> Any:
        return (
            {k: v for k, v in given.items() if v is not None} if isinstance(given, dict) else given
        )


class _Instruction(_Section):
    type: str = "general"
    content: str


class _SingleCall(_Section):
    enabled: bool = False
    fallback_to_multiple_calls: bool = True
    """Always so: what the one answer lacks is asked for separately."""


class _UserMessages(_Section):
    embeddings_only: bool = False
    embeddings_only_similarity_threshold: float | None = Field(default=None, ge=0, le=1)
    embeddings_only_fallback_intent: str | None = None


class _DialogRails(_Section):
    single_call: _SingleCall = _SingleCall()
    user_messages: _UserMessages = _UserMessages()

    @field_validator("single_call", mode="before")
    @classmethod
    def _accept_a_boolean(cls, given: Any) -> Any:
        return given if isinstance(given, dict) else {"enabled": given}


class _RailFlows(_Section):
    flows: list[str] = []


class _Rails(_Section):
    input: _RailFlows = _RailFlows()
    output: _RailFlows = _RailFlows()
    retrieval: _RailFlows = _RailFlows()
    dialog: _DialogRails = _DialogRails()
    config: dict[str, Any] = {}


class _Prompt(_Section):
    task: str
    content: str | None = None
    messages: list[str | dict[str, str]] = []
    models: list[str] = []


class FolderPrompt(NamedTuple):
    source: str
    location: Location
    models: Sequence[str]
    """The models that it was written for. Empty means any."""


class _ConfigFile(_Section):
    prompts: list[_Prompt] = []
    colang_version: str = "1.0"
    instructions: list[_Instruction] = []
    sample_conversation: str = ""
    rails: _Rails = _Rails()
    enable_rails_exceptions: bool = False
    custom_data: dict[str, Any] = {}

    @field_validator("instructions", mode="before")
    @classmethod
    def _accept_plain_text(cls, given: Any) -> Any:
        return [{"content": given}] if isinstance(given, str) else given


@dataclass
class DialogConfig:
    """What the YAML files of a folder say together. Lists add up; otherwise the later file wins."""

    instructions: list[str] = field(default_factory=list)
    sample_conversation: str = ""
    input_rails: dict[str, Location] = field(default_factory=dict)
    output_rails: dict[str, Location] = field(default_factory=dict)
    retrieval_rails: dict[str, Location] = field(default_factory=dict)
    prompts: dict[str, FolderPrompt] = field(default_factory=dict)
    single_call: bool = False
    embeddings_only: bool = False
    similarity_threshold: float | None = None
    fallback_intent: str | None = None
    data: dict[str, Any] = field(default_factory=lambda: _ConfigFile().model_dump())
    """What flows read as `$config`."""

    @property
    def rails(self) -> dict[str, Location]:
        return self.input_rails | self.retrieval_rails | self.output_rails

    def add_file(self, source: str, file: str) -> list[Problem]:
        """Take in a file, and return what was ignored in it."""
        document = _Document(source, file)
        settings = document.settings()
        if settings.colang_version not in ("1", "1.0"):
            raise document.locate(["colang_version"]).error(
                "This is Colang 2, and only Colang 1.0 is supported."
            )
        ignored = list(document.ignored(settings))
        self.instructions += [entry.content.strip() for entry in settings.instructions]
        self.sample_conversation = settings.sample_conversation.strip() or self.sample_conversation
        for index, prompt in enumerate(settings.prompts):
            known = self.prompts.get(prompt.task)
            if known is None or not prompt.models:
                said = (m if isinstance(m, str) else m.get("content", "") for m in prompt.messages)
                where = document.locate(["prompts", index])
                source = prompt.content or "\n\n".join(said)
                self.prompts[prompt.task] = FolderPrompt(source, where, prompt.models)
        for side in _SIDES:
            rails = getattr(self, f"{side}_rails")
            for index, name in enumerate(getattr(settings.rails, side).flows):
                rails[" ".join(name.split())] = document.locate(["rails", side, "flows", index])
        if "dialog" in settings.rails.model_fields_set:
            matching = settings.rails.dialog.user_messages
            self.single_call = settings.rails.dialog.single_call.enabled
            self.embeddings_only = matching.embeddings_only
            self.similarity_threshold = matching.embeddings_only_similarity_threshold
            # Python's None is often typed for YAML's null.
            fallback = matching.embeddings_only_fallback_intent
            self.fallback_intent = None if fallback == "None" else fallback
        self.data |= settings.model_dump(
            mode="json", include=settings.model_fields_set - {"models", "prompts"}
        )
        return ignored


class _Document:
    def __init__(self, source: str, file: str) -> None:
        self._file = file
        try:
            check_yaml_size(source, MAX_NESTING)
            self._root = yaml.compose(source, yaml.SafeLoader)
            self._data = values.bounded(yaml.safe_load(source))
        except yaml.MarkedYAMLError as error:
            where = Location(file, error.problem_mark.line + 1 if error.problem_mark else None)
            raise where.error(f"This is not valid YAML: {error.problem}.") from None
        except (yaml.YAMLError, ValueError, RecursionError) as error:
            raise Location(file).error(f"This YAML cannot be read: {error}.") from None
        self._refuse_repeated_keys(self._root)
        self._refuse_misplaced_rails(self._data, ())

    def _refuse_misplaced_rails(self, value: Any, path: _Path) -> None:
        """A guard that is indented or spelt wrongly would otherwise pass for an unknown setting."""
        if isinstance(value, dict):
            key = str(path[-1]).lower() if path else ""
            is_side = bool(get_close_matches(key, _SIDES, cutoff=0.8)) and "flows" in value
            is_misplaced = is_side and (len(path) != 2 or path[0] != "rails")
            inner = list(value.items())
        else:
            is_misplaced = isinstance(value, str) and bool(_RAILS_IN_TEXT.search(value))
            inner = list(enumerate(value)) if isinstance(value, list) else []
        is_stray = len(path) == 1 and value and path[0] != "rails"
        if is_misplaced or (is_stray and re.fullmatch(_STRAY_KEY, str(path[0]))):
            raise self.locate(path).error(
                f"The rails in {excerpt(_dotted(path))} would not run. Put `rails:` at the start "
                "of a line, and indent `input:` or `output:` under it, and `flows:` under those."
            )
        for name, child in inner:
            self._refuse_misplaced_rails(child, (*path, name))

    def _refuse_repeated_keys(self, node: yaml.Node | None) -> None:
        """YAML keeps only the last, so a second `rails:` would switch off the first one's."""
        seen = set()
        for key, value in node.value if isinstance(node, yaml.MappingNode) else ():
            if key.value in seen:
                raise Location(self._file, key.start_mark.line + 1).error(
                    f"The key {excerpt(key.value)} stands twice. Merge the two."
                )
            seen.add(key.value)
            self._refuse_repeated_keys(value)

    def settings(self) -> _ConfigFile:
        try:
            return _ConfigFile.model_validate(self._data or {})
        except ValidationError as error:
            problems = [
                Problem(
                    self.locate(detail["loc"]),
                    f"{_dotted(detail['loc']) or 'The file'}: "
                    + (
                        "Expected `key: value` lines"
                        if detail["type"] == "model_type"
                        else detail["msg"]
                    )
                    + ".",
                )
                for detail in error.errors()
            ]
            raise ColangError(*problems) from None

    def ignored(self, section: _Section, path: _Path = ()) -> Iterator[Problem]:
        for key, value in section:
            here = (*path, key)
            if isinstance(value, _Section):
                yield from self.ignored(value, here)
            elif key not in type(section).model_fields and value:
                name, where = _dotted(here), self.locate(here)
                if here[0] in _ESSENTIAL and name not in _IGNORED:
                    raise where.error(f"{excerpt(name)} is not supported. Remove or correct it.")
                reason = _IGNORED.get(name, "only flows can read it, through `$config`")
                yield Problem(where, f"{excerpt(name)} is ignored: {reason}.")

    def locate(self, path: _Path) -> Location:
        """The line of a key, or of the nearest thing above it."""
        node, line = self._root, 0
        for part in path:
            if isinstance(node, yaml.MappingNode):
                entry = next((pair for pair in node.value if pair[0].value == part), None)
                if entry is None:
                    break
                node, line = entry[1], entry[0].start_mark.line
            elif isinstance(node, yaml.SequenceNode) and isinstance(part, int):
                node = node.value[part]
                line = node.start_mark.line
        return Location(self._file, line + 1)


def _dotted(path: _Path) -> str:
    return ".".join(map(str, path))
