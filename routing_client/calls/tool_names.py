"""The names under which one route knows a call's tools and their parameters."""

from collections.abc import Mapping
from dataclasses import replace

from routing_adapters.handoff.names import sent_name, sent_parameters, with_parameters
from routing_adapters.profile import Profile
from routing_adapters.protocol import CallPiece, Change, ToolDeclaration
from routing_adapters.wire.schemas import tool_parameters
from routing_history.messages import ToolCallPart

_COMPOSED = frozenset({"$ref", "allOf", "anyOf", "oneOf"})


class ToolNames:
    def __init__(self, declared: Mapping[str, ToolDeclaration], profile: Profile) -> None:
        self.sent: dict[str, ToolDeclaration] = {}
        """The tools as the route is told of them, by the caller's names."""
        self.changes: list[Change] = []
        self._own_names: dict[str, str] = {}
        self._own_parameters: dict[str, dict[str, str]] = {}
        for name, tool in declared.items():
            if (sent := sent_name(name, profile)) != name:
                self.changes.append(Change("tool_name", f"declared the tool {name!r} as {sent!r}"))
                self._own_names[sent], tool = name, replace(tool, name=sent)
            self.sent[name] = self._with_valid_parameters(tool, profile)

    def restore(self, call: ToolCallPart) -> ToolCallPart:
        """A model's call, under the caller's names."""
        call = with_parameters(call, self._own_parameters.get(call.name, {}))
        name = self._own_names.get(call.name)
        return call.model_copy(update={"name": name}) if name else call

    def restore_piece(self, piece: CallPiece) -> CallPiece | None:
        """None for a call whose arguments are yet to be rewritten."""
        if piece.name in self._own_parameters:
            return None
        return replace(piece, name=self._own_names.get(piece.name, piece.name))

    def _with_valid_parameters(self, tool: ToolDeclaration, profile: Profile) -> ToolDeclaration:
        if not profile.parameter_name_pattern:
            return tool
        schema = tool.parameters
        if not _COMPOSED.isdisjoint(schema):
            schema = tool_parameters(tool, [])
        if not (names := sent_parameters(schema.get("properties") or (), profile)):
            return tool
        self._own_parameters[tool.name] = {sent: name for name, sent in names.items()}
        detail = f"renamed the parameters {', '.join(map(repr, names))} of tool {tool.name!r}"
        self.changes.append(Change("tool_schema", detail, is_lossless=True))
        plain = tool_parameters(tool, self.changes)  # A `$ref` may name a parameter.
        plain["properties"] = {names.get(name, name): s for name, s in plain["properties"].items()}
        if required := plain.get("required"):
            plain["required"] = [names.get(name, name) for name in required]
        return replace(tool, parameters=plain)
