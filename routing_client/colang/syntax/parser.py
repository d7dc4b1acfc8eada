"""From the text of a Colang 1.0 file to messages and flows."""

import re
from collections import deque
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple

from lark import Lark, Tree, UnexpectedInput

from routing_client.colang.errors import Location, excerpt
from routing_client.colang.syntax import script as steps
from routing_client.colang.syntax.expressions import Arguments, Expression
from routing_client.colang.syntax.lines import Line, read_blocks
from routing_client.colang.syntax.script import Flow, Jump, Script
from routing_client.colang.syntax.utterances import Utterance

_COLANG_2 = "This is Colang 2, and only Colang 1.0 is supported"
_HINTS = {
    r"(flow|import|activate|await|match|send|start|or when)\s|@\w|\$\w+\s*=\s*await\s": _COLANG_2,
    r"elif\b": "Write `else if`",
    r"(.*\b(user|bot)\s+)?[“”„'‘]": 'Put an utterance in straight double quotes (")',  # noqa: RUF001
    r".*…$": "Write three full stops (...)",
    r"bot\s.*\sor\s+bot\s": "To vary a message, give one bot form several utterances",
    r"priority\b": "Give it a number, as in `priority 2`",
    r"[^(]*\([^)]*$": "Close the bracket on this line, or continue the line with \\",
    r"define\s+(user|bot|subflow)$": "Give it a name",
    r"define\s": "Only `define user`, `bot`, `flow`, `extension flow` and `subflow` are supported",
    r"(any|check|checkpoint|expect|for|go ?to|include|infer|label|log|meta|new)\b": (
        "That statement is not supported"
    ),
    r"\$\w+[.\[]\S*\s*=": "Only a whole variable can be assigned",
    r"(user|bot|do)\s.*[($=]": "Parameters are not supported there. Set a variable instead",
}


class _Statement(NamedTuple):
    line: Line
    kind: str
    """The rule of the grammar that it follows."""
    parts: list[Any]


@cache
def _grammar() -> Lark:
    return Lark.open("grammar.lark", rel_to=__file__, parser="lalr", start=["definition", "step"])


def parse_into(script: Script, source: str, file: str) -> None:
    """Add a file's definitions to the script, or raise a `ColangError`."""
    for line in read_blocks(source, file):
        _, kind, parts = _parse_line(line, "definition")
        name = _form(parts[-1] or "")
        match kind:
            case "define_user":
                examples = script.user_messages.setdefault(name, [])
                examples += [text for text, _ in _utterances(line)]
            case "define_bot":
                _define_bot(script, name, _utterances(_with_block(line)))
            case _:
                flow = Flow(name or None, line.location, is_subflow=kind == "define_subflow")
                flow.is_extension = kind == "define_flow" and bool(parts[0])
                flow.source = "\n".join(_outline(_with_block(line).block))
                _FlowBuilder(flow, script).add_block(line.block)
                script.flows.append(flow)


def _parse_line(line: Line, start: str) -> _Statement:
    try:
        tree = _grammar().parse(line.text, start=start)
    except UnexpectedInput:
        expected = (
            "Start with `define`, or indent the line under a definition"
            if start == "definition"
            else "Expected a step such as `user`, `bot`, `execute`, `if`, `when` or `$name = value`"
        )
        hint = next((_HINTS[sign] for sign in _HINTS if re.match(sign, line.text)), expected)
        raise line.location.error(f"{excerpt(line.text)} cannot be read. {hint}.") from None
    return _Statement(line, tree.data, tree.children)


def _form(words: str) -> str:
    return " ".join(words.split())


def _with_block(line: Line) -> Line:
    if not line.block:
        raise line.location.error(f"{excerpt(line.text)} needs an indented block below it.")
    return line


def _utterances(line: Line) -> list[tuple[str, Location]]:
    for entry in line.block:
        if not entry.is_utterance:
            raise entry.location.error(
                f"Expected an utterance in straight double quotes under {excerpt(line.text)}, "
                f"not {excerpt(entry.text)}."
            )
    return [(entry.text[1:-1].strip(), entry.location) for entry in line.block]


def _define_bot(script: Script, form: str, texts: list[tuple[str, Location]]) -> None:
    for text, location in texts:
        script.bot_messages.setdefault(form, []).append(Utterance.parse(text, location))


def _outline(block: list[Line], depth: int = 0) -> list[str]:
    return [
        text
        for line in block
        if not line.is_utterance
        for text in ("  " * depth + line.text, *_outline(line.block, depth + 1))
    ]


@dataclass
class _Loop:
    start: int
    exits: list[Jump]


@dataclass
class _FlowBuilder:
    flow: Flow
    script: Script
    loops: list[_Loop] = field(default_factory=list)

    def add_block(self, block: list[Line]) -> None:
        pending = deque(_parse_line(line, "step") for line in block)
        while pending:
            line, kind, parts = statement = pending.popleft()
            match kind:
                case "if":
                    self._add_if(_with_branches(statement, pending, "else_if"))
                case "when":
                    self._add_when(_with_branches(statement, pending, "when", "else_when"))
                case "while":
                    self._add_while(line, parts[0])
                case "else" | "else_if" | "else_when":
                    opener = "when" if kind == "else_when" else "if"
                    raise line.location.error(
                        f"{excerpt(line.text)} follows no `{opener}` at the same indentation."
                    )
                case "bot":
                    self._add_step(line, kind, parts)
                    _define_bot(self.script, _form(parts[0]), _utterances(line))
                case _ if line.block:
                    raise line.block[0].location.error(
                        f"This line is indented under {excerpt(line.text)}, which takes no "
                        "block. Line it up with that step."
                    )
                case _:
                    self._add_step(line, kind, parts)

    def _add_if(self, branches: list[_Statement]) -> None:
        exits = []
        for line, _, conditions in branches:
            tests = [self._add_test(line, condition) for condition in conditions]
            self.add_block(_with_block(line).block)
            if line is not branches[-1].line:
                exits.append(self._add(Jump(line.location)))
            self._point_here(tests)
        self._point_here(exits)

    def _add_when(self, branches: list[_Statement]) -> None:
        choice, exits = self._add(steps.When(branches[0].line.location)), []
        for line, kind, parts in branches:
            choice.branches.append(len(self.flow.steps))
            awaited = Tree("user", [steps.ANY]) if kind == "else" else parts[0]
            self._add_step(line, awaited.data, awaited.children)
            self.add_block(_with_block(line).block)
            exits.append(self._add(Jump(line.location)))
        self._point_here(exits)

    def _add_while(self, line: Line, condition: str) -> None:
        start = len(self.flow.steps)
        self.loops.append(_Loop(start, [self._add_test(line, condition)]))
        self.add_block(_with_block(line).block)
        self._add(Jump(line.location, start))
        self._point_here(self.loops.pop().exits)

    def _add_test(self, line: Line, condition: str) -> Jump:
        return self._add(Jump(line.location, unless=Expression.parse(condition, line.location)))

    def _add_step(self, line: Line, kind: str, parts: list[Any]) -> None:
        at = line.location
        match kind, parts:
            case "user", intents:
                self._add(steps.Hear(at, tuple(_form(intent).strip('"') for intent in intents)))
                self.script.quoted += [_form(i).strip('"') for i in intents if i.startswith('"')]
            case ("stop", _) | ("bot", ("stop", None)):
                self._add(steps.Stop(at))
            case "bot", (form, text):
                value = Expression.parse(form, at) if form.startswith("$") else None
                self._add(steps.Say(at, _form(form), line.comment, value))
                _define_bot(self.script, _form(form), [(text[1:-1], at)] if text else [])
            case "bot_text", (text,):
                self.script.bot_messages[str(text)] = [Utterance.parse(text[1:-1], at)]
                self._add(steps.Say(at, str(text)))
            case "fill", (variable, _):
                self._add(steps.Fill(at, variable[1:], line.comment))
            case "assign", (variable, value):
                if value.startswith("await "):
                    raise at.error(f"{excerpt(line.text)} cannot be read. {_COLANG_2}.")
                self._add(steps.Assign(at, variable[1:], Expression.parse(value, at)))
            case "increment", (variable, sign, value):
                total = Expression.parse(f"{variable} {sign[0]} ({value})", at)
                self._add(steps.Assign(at, variable[1:], total))
            case "execute", (variable, "generate_value", listed):
                instruction = Arguments.parse(listed, at).named.get("instructions", line.comment)
                self._add(steps.Fill(at, variable and variable[1:], instruction))
            case "execute", (variable, name, listed):
                arguments = Arguments.parse(listed, at)
                self._add(steps.Execute(at, _form(name), arguments, variable and variable[1:]))
            case "create_event", (name, listed):
                self._add(steps.CreateEvent(at, _form(name), Arguments.parse(listed, at)))
            case "event", (name, listed):
                self._add(steps.AwaitEvent(at, _form(name), Arguments.parse(listed, at)))
            case "do", (name,):
                self._add(steps.Do(at, _form(name)))
            case "do_variable", (value,):
                self._add(steps.Do(at, Expression.parse(value, at)))
            case "priority", (number,):
                self.flow.priority = float(number)
            case "jump", (keyword,):
                self._add_jump(keyword.lower(), at)

    def _add_jump(self, keyword: str, at: Location) -> None:
        if keyword in ("return", "done"):
            self._add(Jump(at, steps.END))
        elif keyword == "break" and self.loops:
            self.loops[-1].exits.append(self._add(Jump(at)))
        elif keyword == "break":
            raise at.error(
                "`break` stands outside a `while` loop. To leave the flow, use `return`."
            )
        elif keyword == "continue" and self.loops:
            self._add(Jump(at, self.loops[-1].start))

    def _add(self, step: steps.S) -> steps.S:
        self.flow.steps.append(step)
        return step

    def _point_here(self, jumps: list[Jump]) -> None:
        for jump in jumps:
            jump.target = len(self.flow.steps)


def _with_branches(first: _Statement, pending: deque[_Statement], *kinds: str) -> list[_Statement]:
    """A statement and the branches that follow it, up to a plain `else`."""
    branches = [first]
    while pending and pending[0].kind in (*kinds, "else") and branches[-1].kind != "else":
        branches.append(pending.popleft())
    return branches
