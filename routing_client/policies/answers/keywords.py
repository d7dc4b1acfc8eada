"""Finding passages by their words, since embeddings blur codes, numbers and rare names."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Sequence

from routing_client.embeddings.vectors import clip

_TOKEN = re.compile(r"[a-z0-9]+(?:[-_./][a-z0-9]+)+|[a-z0-9]+|[^\W_a-z0-9]+")
_CODE = re.compile(r"(?=.*\d).{3,}|.*_.*")
_MOST_SHARE_WITH_A_CODE = 0.1
_FUNCTION_WORDS = """
    a an the i me my mine we us our you your he she him her it its they them their that this these
    those there here is are was were be been being am do does did done have has had can could
    would should will shall may might must to of in on at for with about by from as into than and
    or but so if then what which who whom when where why how please just very really also too some
    any one ones bit little much many s m re ve ll d t not oh ah well hmm um ok okay now
    """
_STOP_WORDS = frozenset(_FUNCTION_WORDS.split())


class KeywordIndex:
    def __init__(self, texts: Sequence[str]) -> None:
        self._count = len(texts)
        self._holders: defaultdict[str, list[int]] = defaultdict(list)
        for number, text in enumerate(texts):
            for term in _terms(text):
                self._holders[term].append(number)

    def search(self, query: str) -> tuple[dict[int, float], Counter[int]]:
        """For each text, its share of the query's terms by rarity, and its codes from the query."""
        holders = {term: self._holders.get(term, []) for term in _terms(query)}
        rarity = {t: math.log(1 + self._count / (len(found) or 1)) for t, found in holders.items()}
        total, shares, codes = sum(rarity.values()), defaultdict[int, float](float), Counter[int]()
        for term, found in holders.items():
            for number in found:
                shares[number] += rarity[term] / total
            if _CODE.fullmatch(term) and len(found) <= max(
                3, _MOST_SHARE_WITH_A_CODE * self._count
            ):
                codes.update(found)
        return shares, codes


def _terms(text: str) -> set[str]:
    """ "E-1042" gives "e1042" and "1042", so that it is found however it is typed."""
    terms = set()
    for token in _TOKEN.findall(clip(text).casefold()):
        terms |= {re.sub("[-./]", "", token), *re.findall(r"[^\W\d_]{2,}|\d{3,}", token)}
    return terms - _STOP_WORDS
