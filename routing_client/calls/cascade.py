"""Where a cascade stands, and whether a member's answer will do.

Where it stands is read from the messages since the user last spoke. So it is the same in every
process, and for a transcript that a framework or a gateway's caller holds.
"""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from routing_adapters.protocol import Completion, OutputSchema
from routing_adapters.wire.output import final_json
from routing_client.calls.scope import Candidate, RouteCall
from routing_client.calls.spec import CallSpec
from routing_client.core.inputs import is_the_users
from routing_client.core.routes import Route
from routing_client.core.tools import was_denied
from routing_history.messages import Message, ToolCallPart, ToolResultPart
from routing_history.turns import Escalation, EscalationCause

# Most formats have no mark for a failed call, so frameworks and agents say it in its result.
_REPORTS_FAILURE = re.compile(
    r"""\s*(\w*(error|exception)\b\s*(:|$|executing|invoking|while)|an\ error\ occurred
    |traceback\ \(most|<tool_use_error>|\{\s*"error"\s*:\s*("[^"]|\{\s*")
    |exit\ code:?\ [1-9])""",
    re.IGNORECASE | re.VERBOSE,
)
_ASKS_FOR_RETRY = "\n\nFix the errors and try again."  # Pydantic AI ends a result with this.
# LangChain, Agent Framework and Claude Code report a person's "no" as an error.
_REPORTS_DENIAL = re.compile(
    r"(Error: )?(User rejected the tool call|Tool call invocation was rejected by user"
    r"|The user doesn't want to proceed with this tool use)"
)


@dataclass(slots=True)
class _Standing:
    """The member that has the turn, and how its calls have gone."""

    level: int = 0
    failed_calls: set[str] = field(default_factory=set)
    failed_rounds: int = 0
    stuck: Route | None = None
    """The route that the last round has taken the turn from."""


def members_left(cascade: Route, call: RouteCall) -> list[Candidate]:
    """The member that has the turn, and then those that may take it over."""
    standing = _standing(cascade, call.messages)
    if standing.stuck:
        call.scope.log.escalations.append(
            Escalation(route=standing.stuck.label, cause="failed_calls")
        )
    return [
        Candidate(member, reason=f"step {level + 1} of the cascade", via=cascade, level=level)
        for level, member in enumerate(cascade.members)
        if level >= standing.level
    ]


def may_be_rejected(candidate: Candidate, call: RouteCall) -> bool:
    """Whether an answer with text in it could still be turned down, and so must not be shown."""
    if not (cascade := judging(candidate)) or cascade.cascade is None:
        return False
    return bool(cascade.cascade.check or call.spec.output_schema or _failed_calls(candidate, call))


async def is_rejected(candidate: Candidate, call: RouteCall, answer: Completion) -> bool:
    """Judge an answer, and log the escalation if it will not do."""
    cascade = judging(candidate)
    if not (cascade and cascade.cascade) or (call.reader and answer.message.text.strip()):
        return False  # What the user has read cannot be taken back.
    cause = _fault_of(answer, call.spec, _failed_calls(candidate, call))
    check, run_check = cascade.cascade.check, None if call.is_side_call else call.scope.run_check
    if cause is None and check and run_check and not await run_check(check, answer):
        cause = "check"
    if cause:
        call.scope.log.escalations.append(Escalation(route=call.route.label, cause=cause))
    return cause is not None


def judging(candidate: Candidate) -> Route | None:
    """The cascade, unless this is its last member."""
    group = candidate.via
    return group if group and group.cascade and candidate.level < len(group.members) - 1 else None


def _fault_of(answer: Completion, spec: CallSpec, failed: set[str]) -> EscalationCause | None:
    message = answer.message
    if answer.finish_reason == "content_filter" or message.refused:
        return "blocked"
    if calls := answer.complete_calls:
        return "repeated_call" if failed.intersection(map(_signature, calls)) else None
    if not (message.text.strip() or any(part.type == "media" for part in message.parts)):
        return "empty"
    return "format" if spec.output_schema and not _fits(message, spec, spec.output_schema) else None


def _fits(answer: Message, spec: CallSpec, output: OutputSchema) -> bool:
    import jsonschema
    from referencing import Registry

    try:
        if spec.output_type:
            spec.output_type.model_validate_json(final_json(answer))
            return True
        value = json.loads(final_json(answer))
    except (ValueError, RecursionError):
        return False
    try:
        dialect = jsonschema.validators.validator_for(output.schema)
        return bool(dialect(output.schema, registry=Registry()).is_valid(value))
    except Exception:  # A schema that cannot be applied says nothing against the answer.
        return True


def _failed_calls(candidate: Candidate, call: RouteCall) -> set[str]:
    standing = _standing(candidate.via, call.messages) if candidate.via else _Standing()
    return standing.failed_calls if standing.level == candidate.level else set()


def _standing(cascade: Route, messages: Sequence[Message]) -> _Standing:
    places = [(n, leaf) for n, member in enumerate(cascade.members) for leaf in member.leaves]
    standing = _Standing()
    for asking, results in _rounds(messages):
        # A route may be in several members, as pools can overlap. It counts for the first left.
        name = asking.origin.route if asking.origin else None
        own = ((n, leaf) for n, leaf in places if leaf.name == name and n >= standing.level)
        level, asker = next(own, (standing.level, cascade.members[standing.level]))
        standing = _Standing(level) if level > standing.level else replace(standing, stuck=None)
        failures = {
            _signature(call): _has_failed(results.get(call.id)) for call in asking.tool_calls
        }
        standing.failed_calls -= failures.keys()
        standing.failed_calls |= {signature for signature in failures if failures[signature]}
        standing.failed_rounds = standing.failed_rounds + 1 if all(failures.values()) else 0
        if standing.failed_rounds >= 2 and standing.level < len(cascade.members) - 1:
            standing = _Standing(standing.level + 1, stuck=asker)
    return standing


def _rounds(messages: Sequence[Message]) -> list[tuple[Message, dict[str, ToolResultPart]]]:
    """Each answer with calls since the user last spoke, and their results."""
    rounds, results = [], dict[str, ToolResultPart]()
    for message in reversed(messages):
        if is_the_users(message):
            break
        results |= {result.call_id: result for result in message.tool_results}
        if message.tool_calls and not message.private:
            rounds.append((message, results))
            results = {}
    return rounds[::-1]


def _has_failed(result: ToolResultPart | None) -> bool:
    """A call that a person has denied is no fault of the model's."""
    if result is None or was_denied(result) or _REPORTS_DENIAL.match(text := result.text):
        return False
    is_reported = _REPORTS_FAILURE.match(text[:200]) is not None or text.endswith(_ASKS_FOR_RETRY)
    return result.is_error or is_reported


def _signature(call: ToolCallPart) -> str:
    arguments = call.parse_arguments()
    return json.dumps(
        [call.name, call.raw_arguments if arguments is None else arguments], sort_keys=True
    )
