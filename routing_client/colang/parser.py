"""From the text of a Colang 1.0 file to messages and flows."""

import re
from collections import deque
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from lark import Lark, Tree, UnexpectedInput

from routing_client.colang import script as steps
from routing_client.colang.errors import Location, excerpt
from routing_client.colang.expressions import Arguments, Expression
from routing_client.colang.limits import MAX_STATEMENT_LENGTH
from routing_client.colang.lines import Line, read_blocks
from routing_client.colang.script import Flow, Jump, Script
from routing_client.colang.utterances import Utterance

_COLANG_2 = "This is Colang 2, and only Colang 1.0 is supported"
_HINTS = {
    r"(flow|import|activate|await|match|send|start|or when)\s|@\w|\$\w+\s*=\s*await\s": _COLANG_2,
    r"elif\b": "Write `else if`",
    r"[“”„'‘]": 'Put an utterance in straight double quotes (")',  # noqa: RUF001
    r"define\s+(user|bot|subflow)$": "Give it a name",
    r"define\s": "Only `define user`, `bot`, `flow`, `extension flow` and `subflow` are supported",
    r"(any|check|checkpoint|expect|for|go ?to|include|infer|label|log|meta|new)\b": (
        "That statement is not supported"
    ),
    r"\$\w+[.\[]\S*\s*=": "Only a whole variable can be assigned",
    r"(user|bot|do)\s.*[($=]": "Parameters are not supported there. Set a variable instead",
}


@cache
def _grammar() -> Lark:
    return Lark.open("grammar.lark", rel_to=__file__, parser="lalr", start=["definition", "step"])


def parse_into(script: Script, source: str, file: str) -> None:
    """Add a file's definitions to the script, or raise a `ColangError`."""
    for line in read_blocks(source, file):
        definition = _parse_line(line, "definition")
        name = definition.children[-1] and _form(definition.children[-1])
        match definition.data:
            case "define_user":
                examples = script.user_messages.setdefault(name, [])
                examples += [text for text, _ in _utterances(line)]
            case "define_bot":
                _define_bot(script, name, _utterances(_with_block(line)))
            case kind:
                flow = Flow(name, line.location, is_subflow=kind == "define_subflow")
                flow.is_extension = kind == "define_flow" and bool(definition.children[0])
                flow.source = "\n".join(_outline(_with_block(line).block))
                _FlowBuilder(flow, script).add_block(line.block)
                script.flows.append(flow)


def _parse_line(line: Line, start: str) -> Tree[Any]:
    if len(line.text) > MAX_STATEMENT_LENGTH and not line.is_utterance:
        raise line.location.error(
            f"This statement has over {MAX_STATEMENT_LENGTH:,} characters. Split it."
        )
    try:
        return _grammar().parse(line.text, start=start)
    except UnexpectedInput:
        expected = (
            "Start with `define`, or indent the line under a definition"
            if start == "definition"
            else "Expected a step such as `user`, `bot`, `execute`, `if`, `when` or `$name = value`"
        )
        hint = next((_HINTS[sign] for sign in _HINTS if re.match(sign, line.text)), expected)
        raise line.location.error(f"{excerpt(line.text)} cannot be read. {hint}.") from None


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
        pending = deque((line, _parse_line(line, "step")) for line in block)
        while pending:
            line, tree = pending[0]
            match tree.data:
                case "if":
                    self._add_if(_take_chain(pending, "else_if", last="else"))
                case "when":
                    self._add_when(_take_chain(pending, "when", "else_when", last="else"))
                case "while":
                    self._add_while(*pending.popleft())
                case "else" | "else_if" | "else_when":
                    opener = "when" if tree.data == "else_when" else "if"
                    raise line.location.error(
                        f"{excerpt(line.text)} follows no `{opener}` at the same indentation."
                    )
                case _:
                    if line.block and tree.data != "bot":
                        raise line.block[0].location.error(
                            f"This line is indented under {excerpt(line.text)}, which takes no "
                            "block. Line it up with that step."
                        )
                    self._add_step(*pending.popleft())
                    if line.block:
                        _define_bot(self.script, _form(tree.children[0]), _utterances(line))

    def _add_if(self, chain: list[tuple[Line, Tree[Any]]]) -> None:
        exits = []
        for line, tree in chain:
            tests = [self._add_test(line, condition) for condition in tree.children]
            self.add_block(_with_block(line).block)
            if line is not chain[-1][0]:
                exits.append(self._add(Jump(line.location)))
            self._land(tests)
        self._land(exits)

    def _add_when(self, chain: list[tuple[Line, Tree[Any]]]) -> None:
        choice, exits = self._add(steps.When(chain[0][0].location)), []
        for line, tree in chain:
            choice.branches.append(len(self.flow.steps))
            self._add_step(line, tree.children[0] if tree.children else Tree("user", [steps.ANY]))
            self.add_block(_with_block(line).block)
            exits.append(self._add(Jump(line.location)))
        self._land(exits)

    def _add_while(self, line: Line, tree: Tree[Any]) -> None:
        start = len(self.flow.steps)
        self.loops.append(_Loop(start, [self._add_test(line, tree.children[0])]))
        self.add_block(_with_block(line).block)
        self._add(Jump(line.location, start))
        self._land(self.loops.pop().exits)

    def _add_test(self, line: Line, condition: Any) -> Jump:
        return self._add(Jump(line.location, unless=Expression.parse(condition, line.location)))

    def _add_step(self, line: Line, tree: Tree[Any]) -> None:
        at = line.location
        match tree.data, tree.children:
            case "user", intents:
                self._add(steps.Hear(at, tuple(_form(intent).strip('"') for intent in intents)))
            case "bot", (form, text):
                value = Expression.parse(form, at) if form.startswith("$") else None
                is_stop = form == "stop"
                self._add(
                    steps.Stop(at) if is_stop else steps.Say(at, _form(form), line.comment, value)
                )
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
            case _:
                self._add(steps.Stop(at))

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

    def _land(self, jumps: list[Jump]) -> None:
        for jump in jumps:
            jump.target = len(self.flow.steps)


def _take_chain(
    pending: deque[tuple[Line, Tree[Any]]], *links: str, last: str
) -> list[tuple[Line, Tree[Any]]]:
    """A statement and the `else` branches that belong to it."""
    chain = [pending.popleft()]
    while pending and pending[0][1].data in (*links, last) and chain[-1][1].data != last:
        chain.append(pending.popleft())
    return chain
