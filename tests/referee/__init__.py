"""A loopback stand-in for six LLM wire dialects that judges the history it is sent.

    with Referee(strict=True) as r:
        r.script(Reply(reasoning="hmm", calls=[("lookup", {"q": "x"})]), Reply(status=529))
        ...  # point a client at r.url("anthropic")
        assert r.requests[-1].ok, r.requests[-1].findings

Rule ids are explained in README.md. A FAIL finding is answered with a 400 that
names the rule. A WARN finding (silent loss, or a refusal on only some models or hosts) is
logged, and is answered with a 400 only when ``strict=True``.
"""

from tests.referee.records import Reply, Request
from tests.referee.server import Referee, check

__all__ = ["Referee", "Reply", "Request", "check"]
