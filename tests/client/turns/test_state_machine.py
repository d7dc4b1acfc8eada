"""Whatever two clients do to their sessions, no question is lost and no call runs twice."""

import asyncio
import json
import random
from collections import Counter
from contextlib import suppress

import pytest

from routing_client import (
    AuthenticationError,
    Completion,
    Delta,
    InvalidInputError,
    Message,
    SessionNotFoundError,
    Tool,
    ToolCallPart,
    ToolContext,
)
from tests.bots import texts

STEPS = 60


class World:
    """A model that reuses its ids, and asks for a tool until it has heard that the tool ran."""

    def __init__(self, start, seed):
        self.random = random.Random(seed)
        self.clients = [start({"a": self}) for _ in range(2)]
        self.tools = [Tool(self.work, name="plain"), Tool(self.work, needs_approval=True)]
        self.runs = Counter()
        self.questions = {"s": []}
        """By session, those that have reached the model."""
        self.sent, self.calls, self.answers = [], [], {}
        self.trouble, self.hanging = [], asyncio.Event()

    async def work(self, context: ToolContext, job: str) -> str:
        if context.call_id != "call_0":  # The client's own ids are distinct across sessions.
            self.runs[context.call_id,] += 1
        self.runs[context.session_id, job] += 1
        return f"finished {job}"

    async def complete(self, request):
        question = next(m.text for m in reversed(request.messages) if m.text.startswith("Q"))
        self.questions[request.session_id].append(question)
        turns = await self.clients[0].get_turns(request.session_id)
        assert [turn.status for turn in turns].count("running") == 1
        await asyncio.sleep(0)
        trouble = self.trouble.pop(0) if self.trouble else None
        if trouble == "fail":
            raise AuthenticationError("down")
        if trouble == "hang":
            self.hanging.set()
            await asyncio.Event().wait()
        _, job, tool = question.split()
        if tool == "none" or any(f"finished {job}" in text for text in texts(request.messages)):
            return Completion(Message.assistant(f"answer {self.random.random()}"))
        call = ToolCallPart(id="call_0", name=tool, raw_arguments=json.dumps({"job": job}))
        return Completion(Message.assistant(call))

    async def stream(self, request):
        yield Delta("Well, ")
        yield await self.complete(request)

    async def turn(self, session, **arguments):
        client = self.random.choice(self.clients)
        self.trouble = self.random.choice(
            [[], [], ["fail"], [None, "fail"], ["hang"], [None, "hang"]]
        )
        self.hanging.clear()
        arguments |= {"session_id": session, "tools": self.tools}
        streams = self.random.random() < 0.5
        task = asyncio.create_task(
            last_of(client.get_streaming_response(keep_partial=True, **arguments))
            if streams
            else client.get_response(**arguments)
        )
        hanging = asyncio.create_task(self.hanging.wait())
        await asyncio.wait([task, hanging], return_when=asyncio.FIRST_COMPLETED)
        task.cancel(), hanging.cancel()
        with suppress(AuthenticationError, InvalidInputError, asyncio.CancelledError):
            reply = await task
            self.calls += [(session, call.id) for call in reply.tool_calls]
            outcome = reply.text, reply.tool_calls, reply.messages
            assert self.answers.setdefault((session, reply.turn_id), outcome) == outcome

    async def step(self, number):
        client, choose = self.random.choice(self.clients), self.random.choice
        session = choose(sorted(self.questions))
        question = f"Q job{number}! {choose(['none', 'plain', 'work'])}"
        match choose(
            ["send", "resend", "regenerate", "edit", "approve"] * 3
            + ["twice", "fork", "fork", "delete"]
        ):
            case "send":
                await self.send(session, number, input=question)
            case "edit":
                log = await client.get_messages(session)
                position = choose([n for n, m in enumerate(log) if m.role == "user"] or [0])
                await self.send(session, number, input=question, replace_from=position)
            case "regenerate":
                asked = self.questions[session]
                latest = (await client.get_turns(session))[-1:]
                await self.send(session, number, regenerate=True)
                assert not (latest and latest[0].input) or asked[-1] == latest[0].input[0].text
            case "twice":
                self.trouble, turn = [], {"session_id": session, "turn_id": f"t{number}"}
                copies = (
                    each.get_response(question, tools=self.tools, **turn) for each in self.clients
                )
                first, second = await asyncio.gather(*copies)
                assert first.messages == second.messages
            case "approve" if self.calls:
                asked_in, call_id = choose(self.calls[-2:])
                session = choose([session, asked_in]) if asked_in in self.questions else session
                await self.send(session, number, approvals={call_id: self.random.random() < 0.8})
            case "resend" if self.sent:
                session, arguments = choose(self.sent[-2:])
                if session in self.questions:
                    await self.turn(session, **arguments)
            case "fork":
                with suppress(SessionNotFoundError):
                    await client.fork_session(session, f"fork{number}")
                    self.questions[f"fork{number}"] = []
                    assert await client.pending_calls(f"fork{number}") == []
            case "delete":
                await client.delete_session(session)
                del self.questions[session]
                self.questions = self.questions or {f"new{number}": []}

    async def send(self, session, number, **arguments):
        self.sent.append((session, arguments | {"turn_id": f"t{number}"}))
        await self.turn(session, **self.sent[-1][1])

    async def check(self):
        assert set(self.runs.values()) <= {1}
        for session, questions in self.questions.items():
            client = self.random.choice(self.clients)
            turns, said = await client.get_turns(session), texts(await client.get_messages(session))
            recorded = {message.text for turn in turns for message in turn.input}
            with suppress(SessionNotFoundError):
                log = (await client.export_session(session))["log"]
                inherited = {
                    e["message"]["parts"][0].get("text") for e in log if "turn_id" not in e
                }
                assert set(questions) <= recorded | inherited
            assert all(said.count(question) <= 1 for question in questions)
            assert "running" not in [turn.status for turn in turns]
            for _, job in (run for run in self.runs if len(run) == 2 and run[0] == session):
                assert any(f"finished {job}" in text for text in said)


async def last_of(stream):
    return [update async for update in stream][-1].response


@pytest.mark.parametrize("seed", range(4))
async def test_no_question_is_lost_and_no_call_runs_twice(start, seed):
    world = World(start, seed)
    for number in range(STEPS):
        await world.step(number)
        await world.check()
    assert world.runs and len(world.answers) > 5
