"""What embeddings barely see in English: a yes or a no, and a message that cannot stand alone."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from routing_client.embeddings.vectors import clip
from routing_history.messages import Message


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


FUNCTION_WORDS = _set(
    """a an the i me my mine we us our you your he she him her it its they them their that this
    these those there here is are was were be been being am do does did done have has had can could
    would should will shall may might must to of in on at for with about by from as into than and
    or but so if then what which who whom when where why how please just very really also too
    some any one ones bit little much many s m re ve ll d t not oh ah well hmm um ok okay now"""
)
_ABOUT_THE_ANSWER = _set(
    """more example examples instance detail details detailed elaborate explain explanation expand
    clarify continue further deeper else again repeat rephrase reword simpler simply simplify
    shorter longer summarize summarise summary recap mean means meaning meant specific specifically
    another other others such sure seriously exactly understand follow lost confused confusing next
    words terms steps source sources gist tldr differently clearer illustrate unpack"""
)
_ASKING = _set(
    """tell give show say said put make go going keep carry get got know need want like help come
    break down walk through way part point last first second third thing things anything something
    plain plainly simple english short brief briefly slowly step few couple concrete real quick info
    information hear share provide offer describe work works happen happens case true right all
    up out over don didn quite still interesting cool see wait sorry time once list version"""
)
_POINTING = _set("it its that this these those they them their there")
_CONTINUING = re.compile(
    r"(and|but|so|also|then|even|what about|how about|what if|how come|how so|like what|which one"
    r"|(go|carry) on|keep going)\b|(why|why not|how|when|where|really|how (much|long|many|often))$"
)
_MOST_WORDS = 14

_YES = _set(
    """yes yeah yep yup yea yeap yah aye ok okay alright sure certainly absolutely definitely
    indeed affirmative correct right true truth accurate agree agreed confirm confirmed approve
    approved accept accepted exactly precisely positive fact facts valid great good fine perfect
    awesome excellent lovely proceed totally gladly obviously naturally undoubtedly affirm
    concur roger deal yessir yess okey alrighty righto bingo factual"""
)
_PLAIN_YES = _set("yes yeah yep yup yea yeap affirmative")
_YES_IDIOMS = re.compile(
    r"\b(no (problem|doubt|worries)|why not|not (wrong|false|incorrect)|of course|uh huh|you bet"
    r"|go (ahead|for it)|you got it|(please|let s) do( it| that)?|do (it|that|so)|makes? sense"
    r"|by all means|works for me|that s (it|the one|the case)|that is (it|the case)|spot on)\b"
)
_AROUND_A_YES = _set(
    """answer response statement say said saying think believe know vote want like sounds seems
    appears looks thing sir madam thanks thank all most completely quite entirely actually
    definite resounding telling go sound information case"""
)
_IN_A_PLAIN_YES = _set(
    """i it s is are re that this you a the my very most quite completely please thanks thank sir
    sounds seems answer response statement would be say"""
)
_NO = _set(
    """no nope nah nay naw not never neither nor none nothing t dont cant wont isnt cannot false
    wrong incorrect untrue inaccurate erroneous invalid negative negatory disagree cancel stop abort
    decline refuse reject skip pass forget nevermind"""
)
_UNSURE = _set(
    """maybe perhaps possibly possible probably might unsure uncertain depends either dunno idk
    guess suppose doubt wait hold later but however although unless instead except if first hmm"""
)
_NOT_KNOWING = re.compile(
    r"\b(not|t|no|dont|cant)\b.{0,20}\b(sure|know|idea|clue|certain|decide)\b"
)
_ASKS_FOR_A_CHANGE = re.compile(r"^(please )?correct ((it|that|this)$|(the|my) )")
_QUESTION = re.compile(
    r"(what|which|who|when|where|why|how|is|are|can|could|do|does|should|have)\b"
)

Stance = Literal["yes", "no", "unsure"]


def words_of(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", clip(text).casefold())


def stance_of(text: str, topic: str = "") -> Stance | None:
    """How a text answers a yes-or-no question, or None if it is no such answer.

    Args:
        topic: The question, whose words a yes may repeat.
    """
    plain = " ".join(words_of(text))
    words = (said := _YES_IDIOMS.sub("yes", plain)).split()
    if _NOT_KNOWING.search(said) or _ASKS_FOR_A_CHANGE.search(said) or _UNSURE.intersection(words):
        return "unsure"
    if _NO.intersection(words):
        return "no"
    if not _YES.intersection(words) or "?" in text or is_question(said):
        return None
    others = set(words) - _YES - FUNCTION_WORDS - _AROUND_A_YES - set(words_of(topic))
    return "yes" if not others or _PLAIN_YES.intersection(plain.split()[:10]) else None


def is_plain_yes(text: str, question: str = "") -> bool:
    """Whether a text says yes in English and nothing else, bar words of the question."""
    if not re.fullmatch(r"(?:[a-zA-Z'\u2019\s,!-]|\.(?!\s?\.)){1,100}", text):
        return False
    # To repeat a word of a question that offers a choice may be to choose the other thing.
    asked = set(words_of(question))
    echoed = set() if "or" in asked else asked - FUNCTION_WORDS
    words = set(_YES_IDIOMS.sub("yes", " ".join(words_of(text))).split())
    return stance_of(text, question) == "yes" and words <= _YES | _IN_A_PLAIN_YES | echoed


def is_question(text: str) -> bool:
    plain = " ".join(words_of(text))
    return "?" in text or bool(_QUESTION.match(plain) and not plain.startswith("what you"))


@dataclass(frozen=True, slots=True)
class FollowUp:
    """A message that leans on the turn before it, such as "tell me more" or "and on Sundays?"."""

    subject: str
    """Its own words that name something. "Tell me more" has none."""
    earlier: str
    """What the user said before, back to a message that stands alone."""
    answer: Message
    """The reply that it follows."""

    def in_context(self, text: str) -> str:
        return f"{self.earlier}\n{text}" if self.subject else self.earlier


def follow_up_of(text: str, messages: Sequence[Message]) -> FollowUp | None:
    """None if the text stands alone, or has nothing to lean on. `messages` end with the text."""
    if (subject := _subject_if_leaning(text)) is None:
        return None
    answer, earlier = None, list[str]()
    for message in reversed(messages[-200:]):
        if message.role == "assistant" and not message.private:
            answer = answer or message
        elif answer and message.role == "user" and message.origin is None:
            leaning = _subject_if_leaning(message.text)
            earlier += [message.text] if leaning != "" else []
            if leaning is None or len(earlier) > 2:
                break
    if not (answer and earlier) or (answer.refused and subject):  # A refusal ends its subject.
        return None
    return FollowUp(subject, "\n".join(earlier[::-1]), answer)


def _subject_if_leaning(text: str) -> str | None:
    words = words_of(text)
    if not 0 < len(words) <= _MOST_WORDS or len(text) > 20 * _MOST_WORDS:
        return None
    known = (FUNCTION_WORDS, _ABOUT_THE_ANSWER, _ASKING)
    naming = [n for n, word in enumerate(words) if not any(word in each for each in known)]
    # After its first naming word, a word such as "details" is part of the subject.
    rest = words[naming[0] :] if naming else []
    subject = " ".join(word for word in rest if word not in FUNCTION_WORDS)
    leans = (
        _CONTINUING.search(" ".join(words)) if not subject else _CONTINUING.match(" ".join(words))
    )
    if leans or _POINTING.intersection(words):
        return subject
    return subject if not subject and _ABOUT_THE_ANSWER.intersection(words) else None
