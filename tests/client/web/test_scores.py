"""The path behind the thumbs."""

from tests.bots import Bot
from tests.client.web.visitor import submit, visit  # noqa: F401


async def test_only_a_chats_owner_can_score_its_replies(visit):  # noqa: F811
    ada = visit(Bot())
    await ada.post(submit("q1", "Hi"))
    body, path = {"turnId": (await ada.last())["metadata"]["turnId"]}, f"{ada.path}/score"

    assert (await ada.http.put(path, json=body | {"value": 0})).status_code == 200
    assert (await ada.but(user="bob").http.put(path, json=body | {"value": 1})).status_code == 404
    for bad in (body, body | {"value": 5}, {"value": 1}, {"turnId": "none", "value": 1}):
        assert (await ada.http.put(path, json=bad)).status_code == 400

    assert (await ada.last())["metadata"]["score"] == 0
    assert [turn.scores for turn in await ada.client.get_turns("c")] == [{"quality": 0}]
