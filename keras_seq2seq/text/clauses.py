"""Cutting a sentence into parts, for a model that left some of it out."""

import math

from keras_seq2seq.text.characters import WHITE, compiled
from keras_seq2seq.text.patterns import Patterns, Rule

LONGEST_PART = 200  # characters, about 35 words. A shorter sentence is cut in two.
RANK_STEP = 256  # any better kind of boundary beats any distance from the ideal place

# A part may start where a match ends. The higher its kind, the better the place.
BOUNDARIES = Patterns(
    (
        Rule(rf"(?:\p{{Ll}}{{4}}\.|[;!?]){WHITE}{{1,4}}", 3, not_after=WHITE),
        Rule("[。！？；]", 3, not_after=rf"[{WHITE}\p{{P}}]"),
        Rule(f"[,:–—،]{WHITE}{{1,4}}", 2, not_after=WHITE),
        Rule("[，、：]", 2, not_after=rf"[{WHITE}\p{{P}}]"),
        Rule(WHITE, 1, not_after=WHITE),
    )
)


def clauses(text: str, uncut: bytes | bytearray) -> list[tuple[int, int]]:
    """The ranges of about equally long parts. None starts after a character marked in `uncut`."""
    ranks = {end: rank for _, end, rank in BOUNDARIES.find(text) if not uncut[end - 1]}
    count = max(math.ceil(len(text) / LONGEST_PART), 2)
    step, starts = len(text) // count, [0]
    for ideal in (step * i for i in range(1, count)):
        near = [x for x in range(ideal - step // 2, ideal + step // 2) if x in ranks]
        if near:
            starts.append(max(near, key=lambda x: RANK_STEP * ranks[x] - abs(x - ideal)))
    gap = compiled(f"(?r){WHITE}*")
    ends = [gap.match(text, 0, x).start() for x in starts[1:]]
    return list(zip(starts, [*ends, len(text)], strict=True))
