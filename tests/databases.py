"""Databases whose tables are there already, for tests that are not about making them."""

import asyncio
import atexit
import shutil
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import cache

from routing_history.sql import SqlHistoryProvider


def migrate(url):
    async def open_once():
        store = SqlHistoryProvider(url)
        await store.load("s")
        await store.aclose()

    with ThreadPoolExecutor(1) as pool:  # The caller may be on an event loop.
        pool.submit(asyncio.run, open_once()).result()


def migrated_sqlite(file):
    """The URL of this file. If it is missing, it starts as a copy of an unused database."""
    if not file.exists():
        shutil.copy(_unused_sqlite(), file)
    return f"sqlite:///{file}"


@cache
def _unused_sqlite():
    folder = tempfile.mkdtemp()
    atexit.register(shutil.rmtree, folder)
    migrate(f"sqlite:///{folder}/chats.db")
    return f"{folder}/chats.db"
