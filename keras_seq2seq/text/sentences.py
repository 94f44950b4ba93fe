"""Cutting a text into sentences and clauses, and joining their outputs."""

import math
from collections.abc import Iterable

from keras_seq2seq.text.characters import (
    LETTER,
    NEWLINE,
    SPACE,
    WHITE,
    Patterns,
    Rule,
    blanked,
    compiled,
    is_blank,
)
from keras_seq2seq.text.spans import SpanKind, span_kinds

MERE_SPACE = f"[{SPACE}--\t]"  # a tab parts cells
NO_END, AN_END = 1, 2
_OTHER_GAP = rf"[\t{NEWLINE}|]|\A{WHITE}|{WHITE}\Z"

_STOP = "[.!?…؟।॥։።۔]"
_CLOSERS = r"""(?:["'’”»«“)\]]|\[[0-9]+\]|</[A-Za-z0-9]+>|\[/[A-Za-z0-9]+\])*"""
_SMALL = r"[\p{Ll}--\p{Script=Georgian}]"
WIDE_STOP, WIDE_CLOSER = "[。！？]", "[’”」』）》]"
WIDE_MARK = f"[{WIDE_STOP}，；：、]"  # no space follows it

ENDS = Patterns(
    (
        Rule(f"{_STOP}{_CLOSERS}{SPACE}+", not_after=f"[{_SMALL}{WHITE}]"),
        # After a quotation, Japanese goes on with a particle.
        Rule(f"{WIDE_STOP}{WIDE_CLOSER}+", not_after=f"[{WIDE_STOP}{WIDE_CLOSER}とっ]"),
        Rule(WIDE_STOP, not_after=f"[{WIDE_STOP}{WIDE_CLOSER}]"),
    )
)

_ALWAYS = (
    r"Mr|Mrs|Ms|Dr|Prof|St|Mt|Sr|Sra|Mme|Gen|Gov|Sen|Rep|Rev|Lt|Col|Sgt|Capt|Nr|Fig|vs|approx|"
    r"bzw|ca|vgl|z\. ?B|Jan|Feb|Mar|Apr|Jun|Jul|Aug|Sep|Sept|Oct|Nov|Dec"
)
_BEFORE_A_NUMBER = "[Nn]os?|pp|[Vv]ol|[Aa]rt|[Cc]h|[Ss]ec|Abs|Abb|Tel|[0-9][0-9]?"
_BEFORE_AN_ORDINAL = "[AaIi]m|[Vv]om|[Zz]u[mr]|[Dd](?:e[mnrs]|ie|as)|(?:sein|ihr)e[mnr]?|bis|ab"
_MONTHS = "Jan|Feb|Mär|Apr|Mai|Juni|Juli|Aug|Sept|Okt|Nov|Dez|Jahrhundert"
_IN_CAPITALS = "MRS?|MS|DR|PROF|ST|MT|MME|SGT|CAPT|NR|VS|APPROX|BZW|VGL"  # some are acronyms too
_MOSTLY = (
    rf"[\p{{Lu}}\p{{Ll}}]|Jr|Mio|Mrd|Inc|Ltd|Co|Corp|{_IN_CAPITALS}|"
    rf"(?:{_BEFORE_AN_ORDINAL}) [0-9]{{1,3}}"
)
_OPENERS = (
    "The|This|That|These|There|It|He|She|We|They|You|I|His|Her|Our|My|But|And|In|If|When|What|"
    "Der|Die|Das|Er|Sie|Es|Wir|Ich"
)
_IN_A_WORD = f"""[^{WHITE}("“„.\\-]"""

# Dots that end no sentence, unless a word follows that nearly always opens one.
ABBREVIATIONS = Patterns(
    (
        Rule(rf"(?:{_BEFORE_A_NUMBER})\.{SPACE}+", NO_END, _IN_A_WORD, not_after="[^0-9]"),
        Rule(rf"[0-9][0-9]?\.{SPACE}+(?:{_MONTHS})", NO_END, _IN_A_WORD),
        Rule(rf"(?:{_ALWAYS}|e\.g|i\.e)\.", NO_END, _IN_A_WORD),
        Rule(rf"(?:{_MOSTLY})\.{SPACE}+(?:{_OPENERS})", AN_END, _IN_A_WORD, f"[{LETTER}.]"),
        Rule(rf"(?:{_MOSTLY})\.", NO_END, _IN_A_WORD),
        # The number of a list's item, which the end of "11:00." or "$35.25." is not.
        Rule(rf"{SPACE}*[0-9][0-9]?\.", NO_END, not_before=f"[^{NEWLINE};!?]"),
        Rule(rf"{SPACE}+[0-9][0-9]?\.", NO_END, not_before="[^.:]"),
    )
)


def split(text: str, at_sentences: bool = True) -> list[tuple[str, str]]:
    """Returns each sentence with the gap after it. A gap at the start follows an empty one.

    Without `at_sentences`, the only gaps are the white space at the start and the end.
    """
    if is_blank(text):
        return [("", "")]
    parts, done = [], 0
    for start, end in _sentence_gaps(text) if at_sentences else _edges(text):
        parts.append((text[done:start], text[start:end]))
        done = end
    return parts + [(text[done:], "")] * (done < len(text))


def _edges(text: str) -> list[tuple[int, int]]:
    runs = (run.span() for run in compiled(f"{WHITE}+").finditer(text))
    return [(start, end) for start, end in runs if start == 0 or end == len(text)]


def _sentence_gaps(text: str) -> list[tuple[int, int]]:
    ends = list(ENDS.find(text))
    if not (ends or compiled(_OTHER_GAP).search(text)):
        return []
    spans, dots = span_kinds(text), ABBREVIATIONS.kinds(text)
    breaks = {end for start, end, _ in ends if not spans[start] and dots[start] != NO_END}
    outside = blanked(text, spans.replace(bytes([SpanKind.BAR]), b"\0"), "x")
    gaps = []
    for run in compiled(f"[{WHITE}|]+").finditer(outside):
        start, end = run.span()
        ending = breaks.intersection(range(start, end + 1))
        breaks -= ending
        if ending or start == 0 or end == len(text) or not _is_spaces(run[0]):
            gaps.append((start, end))
    return sorted([*gaps, *((each, each) for each in breaks)])


def join(outputs: Iterable[str], gaps: Iterable[str]) -> str:
    """Whether a space parts two sentences depends on the script of the output."""
    *parts, last = zip(outputs, gaps, strict=True)
    wide = compiled(f"(?r){WIDE_MARK}{WIDE_CLOSER}*")
    joined = (
        output + ("" if _is_spaces(gap) and wide.match(output) else gap or " ")
        for output, gap in parts
    )
    return "".join([*joined, *last])


def _is_spaces(gap: str) -> bool:
    return compiled(f"{MERE_SPACE}*").fullmatch(gap) is not None


def count(text: str) -> int:
    return sum(1 for sentence, _ in split(text) if sentence)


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
    """Cuts a sentence into parts, for a model that left some of it out.

    The ranges of about equally long parts. None starts after a character marked in `uncut`.
    """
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
