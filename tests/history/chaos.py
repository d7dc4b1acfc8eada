"""A worker that takes turns, closes clients and forks at random. Run it as a program.

Before it says that a turn was saved, it has the turn's reply. It says so in a file that all
workers append to, and that a kill cannot undo.
"""

import os
import random
import sys
import threading
import time

from routing_client import FunctionAdapter, HistoryError, RoutePersistingRoutingChatClient
from routing_history.sql import SqlHistoryProvider

SESSIONS = ["a", "b", "c"]


def answer(messages):
    time.sleep(0.002)
    return f"{messages[-1].text} saw {len(messages)}"


def new_client(url):
    # All wait for a lease that could not be released while the server was down.
    history = SqlHistoryProvider(url, lease_seconds=6) if isinstance(url, str) else url
    return RoutePersistingRoutingChatClient({"m": FunctionAdapter(answer)}, history=history).sync


def take_turn(client, report, session_id, text):
    try:
        line = f"saved {session_id} {client.get_response(text, session_id=session_id).text}"
    except HistoryError:
        line = "unreachable"
    except Exception as error:
        line = f"failed {error!r}"
    os.write(report, f"{line}\n".encode())


def work(client, url, report, name, steps, may_fork):
    chance, children = random.Random(name), []
    for step in range(steps):
        # The fork or the close below then comes at any point of this turn.
        arguments = (client, report, chance.choice(SESSIONS), f"{name}-{step}")
        turn = threading.Thread(target=take_turn, args=arguments)
        turn.start()
        time.sleep(chance.uniform(0, 0.008))
        action = chance.choice(["fork", "close", "none", "none"])
        if action == "close":
            client.close()
        elif action == "fork" and may_fork:
            children.append(fork(client, url, report, f"{name}-{step}-child", chance.random()))
        turn.join()
    if chance.random() < 0.7:
        client.close()
    for child in children:
        assert os.waitpid(child, 0)[1] == 0


def fork(client, url, report, name, luck):
    if child := os.fork():
        return child
    try:
        work(client if luck < 0.5 else new_client(url), url, report, name, 3, may_fork=False)
        os._exit(0)
    finally:
        os._exit(1)


if __name__ == "__main__":
    url, path, name = sys.argv[1:]
    report = os.open(path, os.O_WRONLY | os.O_APPEND)
    work(new_client(url), url, report, name, 16, may_fork=True)
