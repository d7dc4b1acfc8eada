from routing_adapters.handoff.descriptions import description_key
from routing_adapters.handoff.rendering import Renderer
from routing_adapters.handoff.visibility import Target
from routing_adapters.profile import Profile
from routing_history.messages import MediaPart, Message

BLIND = Profile(media_types=frozenset())
FIRST, SECOND = (MediaPart(media_type="image/png", data=b"\x89PNG%d" % n) for n in range(2))
HISTORY = [Message.user(FIRST), Message.assistant("Hm."), Message.user(SECOND)]


def render(renderer, *texts):
    keys = (description_key(media, BLIND) for media in (FIRST, SECOND))
    target = Target(
        (), BLIND, has_describer=True, descriptions=dict(zip(keys, texts, strict=False))
    )
    return renderer.render(HISTORY, target, cache_key="s")


def test_a_new_description_renders_again_only_a_history_that_lacked_it():
    renderer = Renderer()
    assert "cannot be shown" in render(renderer).turns[0].messages[0].text
    described = render(renderer, "A cat").turns[0]
    assert "> A cat" in described.messages[0].text
    first, second = render(renderer, "A cat", "A dog").turns
    assert first is described and "> A dog" in second.messages[0].text
