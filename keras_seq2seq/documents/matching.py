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
    for mark in (  # of one that has moved or changed
        lambda each: each.label and each.text and each,
        lambda each: each.text,
        lambda each: labels[each.label] == 2 and each.label,  # only then is it an id
    ):
        _match_marks(list(map(mark, old)), list(map(mark, new)), pairs)

    taken = set(pairs.values())
    runs = groupby(range(len(new)), set(pairs).__contains__)
    for run in (
        list(run) for is_matched, run in runs if not is_matched
    ):  # between the same neighbours
        start = end = pairs.get(run[0] - 1, -1) + 1
        while end < len(old) and end not in taken:
            end += 1
        for i, j in zip(run, range(start, end), strict=False):
            labels_differ = len({new[i].label, old[j].label} - {""}) > 1
            if loosely or (len(run) == end - start and not labels_differ):
                pairs[i] = j
    return pairs


def _match_marks(old: list[object], new: list[object], pairs: dict[int, int]) -> None:
    taken, waiting = set(pairs.values()), defaultdict[object, deque[int]](deque)
    for j, mark in enumerate(old):
        if mark and j not in taken:
            waiting[mark].append(j)
    for i, mark in enumerate(new):
        if i not in pairs and waiting.get(mark):
            pairs[i] = waiting[mark].popleft()
