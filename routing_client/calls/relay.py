"""Showing one attempt's answer to the turn's stream."""

from collections.abc import Callable

from routing_adapters.protocol import Completion, Delta
from routing_client.calls.scope import RouteCall
from routing_client.core.response import ChatUpdate
from routing_history.usage import Usage


class Relay:
    """What it has shown counts as an effect, after which the call is not repeated."""

    def __init__(self, call: RouteCall, with_left_out: Callable[[Usage], Usage] | None) -> None:
        self._call, self._reader, self._with_left_out = call, call.reader, with_left_out
        self._usage, self._effects = Usage(), 0
        self._has_begun = self._has_said = self._has_said_text = False

    def show(self, delta: Delta) -> None:
        call, reader = self._call, self._reader
        if reader is None:
            return
        self._usage = delta.usage or self._usage
        pieces = delta.calls if reader.is_detailed and not call.is_judged else ()
        if not (delta.text or delta.reasoning or pieces):
            return
        self._begin()
        call.scope.log.effects += 1
        self._effects += 1
        if delta.text or delta.reasoning:
            self._has_said, self._has_said_text = True, self._has_said_text or bool(delta.text)
            reader.say(call.route.origin, delta.text, delta.reasoning, delta.is_refusal)
        for piece in filter(None, map(call.tool_names.restore_piece, pieces)):
            reader.show_call(call.route.origin, piece)

    def take_back(self) -> None:
        """Let another answer follow one that has shown nothing but reasoning or white space."""
        self._call.scope.log.effects -= self._effects

    def show_rest(self, answer: Completion) -> None:
        """What did not come in pieces is shown whole."""
        self._usage = answer.usage
        self._begin()
        if reader := self._reader:
            origin, message = self._call.route.origin, answer.message
            if message.reasoning and not self._has_said:
                reader.say(origin, reasoning=message.reasoning)
            if message.text and not self._has_said_text:
                reader.say(origin, message.text, is_refusal=answer.is_refusal)

    def _begin(self) -> None:
        updates = None if self._call.is_side_call else self._call.scope.updates
        if updates and updates.is_detailed and self._with_left_out and not self._has_begun:
            updates.send(ChatUpdate(usage=self._with_left_out(self._usage)))
        self._has_begun = True
