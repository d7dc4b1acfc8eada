"""The tiny local model cannot call tools. With a model that can, remove this hook."""

import json
import re
import secrets

from routing_client import Hooks, InputEvent, Message, ToolCallPart


class RefundShortcut(Hooks):
    """Answers "refund order 42" with the call that a larger model would make."""

    def on_input(self, event: InputEvent) -> list[Message] | None:
        if not (asked := re.search(r"(?i)refund\D{0,30}(\d{1,9})", event.messages[-1].text)):
            return None
        arguments = json.dumps({"order": int(asked[1])})
        call = ToolCallPart(id=secrets.token_hex(8), name="refund", raw_arguments=arguments)
        return [*event.messages, Message.assistant(call)]
