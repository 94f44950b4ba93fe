"""Finding the entries of one version of a file in another."""

from collections import Counter, defaultdict, deque
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from rapidfuzz.distance import Levenshtein


class Signature(NamedTuple):
    key: str  # must be the same
    label: str
    text: str  # "" if it is not known


def matched(old: Sequence[Signature], new: Sequence[Signature], loosely: bool) -> dict[int, int]:
    """The index in `old` for each entry of `new` that has a like there.

    Changed entries between the same neighbours match if they are equally many and not labelled
    differently. `loosely` matches them in order in any case.
    """
    groups: dict[str, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
    for side, signatures in enumerate((old, new)):
        for index, each in enumerate(signatures):
            groups[each.key][side].append(index)
    pairs: dict[int, int] = {}
    for olds, news in groups.values():
        found = _matched([old[i] for i in olds], [new[i] for i in news], loosely)
        pairs |= {news[i]: olds[j] for i, j in found.items()}
    return pairs


def _matched(old: list[Signature], new: list[Signature], loosely: bool) -> dict[int, int]:
    ids: dict[Signature, int] = {}
    numbered = ([ids.setdefault(each, len(ids)) for each in side] for side in (old, new))
    pairs: dict[int, int] = {}
    for block in Levenshtein.opcodes(*numbered, score_hint=64).as_matching_blocks():
        pairs |= {block.b + k: block.a + k for k in range(block.size)}

    labels = Counter(each.label for each in (*old, *new))
    for parts in (slice(1, 3), slice(2, 3), slice(1, 2)):  # those that have moved, or changed
        taken, waiting = set(pairs.values()), defaultdict[object, deque[int]](deque)
        for j in (j for j, each in enumerate(old) if j not in taken and all(each[parts])):
            waiting[old[j][parts]].append(j)
        for i in (i for i, each in enumerate(new) if i not in pairs and waiting.get(each[parts])):
            if parts.stop > 2 or labels[new[i].label] == 2:  # alone, only as an id
                pairs[i] = waiting[new[i][parts]].popleft()

    taken = set(pairs.values())
    for is_matched, run in groupby(range(len(new)), set(pairs).__contains__):
        if not is_matched:
            news = list(run)
            start = end = pairs.get(news[0] - 1, -1) + 1
            while end < len(old) and end not in taken:
                end += 1
            for i, j in zip(news, range(start, end), strict=False):
                differ = len({new[i].label, old[j].label} - {""}) > 1
                if loosely or (len(news) == end - start and not differ):
                    pairs[i] = j
    return pairs
