"""The rails that a configuration may name without defining them."""

from routing_client.colang.syntax.parser import parse_into
from routing_client.colang.syntax.script import Script

_BLOCKING = """
define subflow self check {side}
  $allowed = execute self_check_{side}
  if not $allowed
    if $config.enable_rails_exceptions
      create event {title}RailException(message="The rail 'self check {side}' blocked this.")
    bot refuse to respond
    stop
"""
_FLOWS = {
    "self check input": _BLOCKING.format(side="input", title="Input"),
    "self check output": _BLOCKING.format(side="output", title="Output"),
    "self check facts": """
define subflow self check facts
  if $check_facts
    $check_facts = False
    $accuracy = execute self_check_facts
    if $accuracy < 0.5
      if $config.enable_rails_exceptions
        create event FactCheckRailException(message="The rail 'self check facts' blocked this.")
      bot refuse to respond
      stop
""",
    "self check hallucination": """
define subflow self check hallucination
  if $check_hallucination
    $check_hallucination = False
    $is_made_up = execute self_check_hallucination
    if $is_made_up
      bot inform answer unknown
      stop
""",
}
BUILT_IN_RAILS = tuple(_FLOWS)


def add_built_in(script: Script, names: set[str]) -> None:
    """Define those of the named flows that are built in and that the script lacks."""
    for name in sorted(names.intersection(_FLOWS) - {flow.name for flow in script.flows}):
        parse_into(script, _FLOWS[name], "<built-in>")
