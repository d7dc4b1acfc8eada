"""Notes that would pile up in a session's head, which every turn loads, move into values.

Each move makes a page under a new key, so two at once lose nothing. A note names the page, and the
page names all those before it.
"""

import secrets
from collections.abc import Mapping
from typing import cast

from pydantic import JsonValue

from routing_history.provider import Store
from routing_history.sessions import Commit, SessionHead

Notes = Mapping[str, JsonValue]

_PAGE = "archived_notes:"
_NOTES_PER_PAGE = 16
_AS_LONG_AS_THE_SESSION = 1000 * 365 * 24 * 3600.0


async def archive_if_many(store: Store, head: SessionHead, prefix: str) -> None:
    """Move the notes whose keys have this prefix, once they fill a page.

    Raises:
        SessionConflictError: The session has been erased.
    """
    moved = {key: note for key, note in head.notes.items() if key.startswith(prefix)}
    if len(moved) < _NOTES_PER_PAGE:
        return
    earlier = await _pages(store, head.notes)
    key = f"{_PAGE}{len(earlier):09}:{secrets.token_hex(16)}"  # These sort by age.
    page = moved | dict.fromkeys(earlier, True)
    await store.put_values({key: page}, ttl=_AS_LONG_AS_THE_SESSION, session_id=head.id)
    if await store.get_values([key]):  # If the store has kept nothing, the notes must stay.
        notes = dict.fromkeys(page) | {key: True}
        await store.commit(
            Commit(session_id=head.id, notes=notes, expected=head.version, keep_if_late=True)
        )


async def with_archived(store: Store, notes: Notes) -> dict[str, JsonValue]:
    """A session's notes as if none had been moved."""
    pages = await _pages(store, notes)
    oldest_first = [*(pages[key] for key in sorted(pages)), notes]
    return {k: note for each in oldest_first for k, note in each.items() if not k.startswith(_PAGE)}


async def _pages(store: Store, notes: Notes) -> dict[str, Notes]:
    pages: dict[str, Notes] = {}
    named = set(notes)
    while unread := [key for key in named - pages.keys() if key.startswith(_PAGE)]:
        found = await store.get_values(unread)
        pages |= {key: cast(Notes, found.get(key, {})) for key in unread}
        named = {key for each in unread for key in pages[each]}
    return pages
