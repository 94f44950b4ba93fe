"""What a translation must have of its source: its numbers, its terms, and about its length.

The functions of token counts take whole numbers or tensors, so the graph uses them as they are.
"""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from enum import IntEnum, IntFlag
from typing import Any, NamedTuple

from keras_seq2seq.text.characters import LETTER, SPACE, Patterns, Rule, compiled, is_in
from keras_seq2seq.text.stand_ins import MOST


class Failure(IntFlag):
    """The checks that an output fails. Of two outputs, that with the lower sum is the better."""

    PAST_WINDOW = 1
    DOUBT = 2  # short enough to try its clauses, but not to report it
    NUMBER = 4
    SHORT = 8
    REFRAIN = 16  # a ban ended the loop, but the source's own repeats are lost with it
    LOOP = 32
    LIMIT = 64
    SPAN = 128
    INVALID = 256


class NumberKind(IntEnum):
    WHOLE = 1
    ENDING = 2  # only its last two digits must stay: 9.15 pm may become 21.15, and the 1990s 90er
    DATE = 3  # it counts as its year
    UNCHECKED = 4  # and so are the kinds below
    MYRIADS = 5  # 120万 is 1.2 million, so it may stand for any number


FEWEST_DIGITS = 3  # a shorter number is often written as a word
DIGIT = r"\p{Nd}"
_OF_DAY = rf"{SPACE}?(?:[AaPp]\.?[Mm]|Uhr)"
_MYRIADS = f"{SPACE}?[多余]?[百千백천]?[万萬亿億兆만억]"
_INSIDE = f"[{DIGIT}.,]"

NUMBERS = Patterns(
    (
        Rule(rf"[0-9]{{1,2}}\.00{_OF_DAY}", NumberKind.UNCHECKED, _INSIDE, LETTER),
        Rule(rf"[0-9]{{1,2}}\.[0-5][0-9]{_OF_DAY}", NumberKind.ENDING, _INSIDE, LETTER),
        # A translation may name the month, or swap it with the day.
        Rule(r"[0-9]{1,2}\.[0-9]{1,2}\.(?:19|20)[0-9][0-9]", NumberKind.DATE, _INSIDE, DIGIT),
        Rule("(?:19|20)[0-9]0(?:['’]?s|er)", NumberKind.ENDING, _INSIDE, LETTER),
        Rule(rf"{DIGIT}+(?:[.,]{DIGIT}+){{0,2}}{_MYRIADS}", NumberKind.MYRIADS, DIGIT),
        Rule(
            rf"{DIGIT}{{1,3}}(?:{SPACE}{DIGIT}{{3}}){{1,6}}(?:[.,]{DIGIT}+)?",
            not_before=f"[{LETTER}.,:/]",
            not_after=DIGIT,
        ),
        Rule(rf"{DIGIT}+(?:[.,'’٫٬]{DIGIT}+){{0,8}}", not_before=DIGIT),
    )
)

LONGEST_PERIOD = 32  # tokens from one round of a loop to the next
LOOP_NGRAM = 3
LONG_SENTENCE = 350  # characters. Few models were trained on longer ones, and they stop early.


class _Number(NamedTuple):
    start: int
    end: int
    kind: int
    digits: str  # in ASCII, in whatever script they were written

    def count_in(self, others: Sequence["_Number"]) -> int:
        first = -2 if self.kind == NumberKind.ENDING else 0
        wanted = self.digits[first:]
        return sum(x.kind == NumberKind.MYRIADS or x.digits[first:] == wanted for x in others)


def changed_numbers(source: str, output: str) -> list[tuple[int, int]]:
    """The ranges of the source's numbers whose digits the output has less often."""
    given = _numbers(source)
    checked = [x for x in given if x.kind < NumberKind.UNCHECKED and len(x.digits) >= FEWEST_DIGITS]
    written = _numbers(output) if checked else []
    # Comparing all with all takes quadratic time, so later ones just count as changed.
    return [
        (each.start, each.end)
        for i, each in enumerate(checked)
        if i >= MOST or each.count_in(written) < each.count_in(checked[:MOST])
    ]


def number_kinds(text: str) -> bytes:
    """For each character, the kind of the number that covers it, or 0."""
    return bytes(NUMBERS.kinds(text) if compiled(DIGIT).search(text) else len(text))


def _numbers(text: str) -> list[_Number]:
    digit, numbers = compiled(DIGIT), []
    for start, end, kind in NUMBERS.find(text) if digit.search(text) else ():
        digits = "".join(str(digit_value(each)) for each in digit.findall(text, start, end))
        numbers.append(
            _Number(start, end, kind, digits[-4:] if kind == NumberKind.DATE else digits)
        )
    return numbers


def digit_value(character: str) -> int:
    return unicodedata.decimal(character, 0)


def has_terms(output: str, terms: Sequence[str]) -> bool:
    """Whether each is there as often as it is listed, and not as part of a longer word."""

    def runs_on(before: str, after: str) -> bool:
        return is_in(LETTER, before) and is_in(LETTER, after)

    def occurrences(term: str) -> int:
        return sum(
            not runs_on(output[i - 1 : i], term[:1])
            and not runs_on(term[-1:], output[i + len(term) : i + len(term) + 1])
            for i in range(len(output))
            if output.startswith(term, i)
        )

    return all(occurrences(term) >= count for term, count in Counter(terms).items())


def repeats(ids: Sequence[int]) -> int:
    """The number of tokens that end a run which came shortly before too."""
    last_seen: dict[tuple[int, ...], int] = {}
    count = 0
    for end in range(LOOP_NGRAM, len(ids) + 1):
        run = tuple(ids[end - LOOP_NGRAM : end])
        count += run in last_seen and end - last_seen[run] <= LONGEST_PERIOD
        last_seen[run] = end
    return count


def loops(output: Any, output_repeats: Any, source_repeats: Any) -> Any:
    return (output_repeats > 2 * source_repeats + 5) & (3 * output_repeats > output)


def is_refrain(source: Any, source_repeats: Any) -> Any:
    """Whether a source is made of repeats, so that a ban on them ends a loop but gives nonsense."""
    return 6 * source_repeats >= source


def banned_ngram_size(vocab_size: int) -> int:
    """For the search of an output that looped. Ordinary text repeats short runs of characters."""
    return 16 if vocab_size < 1000 else 4


def usual_length(source: Any, ratio: float) -> Any:
    """Of a source's output, at least. `ratio` is that of the length limit, with its headroom."""
    return source * int(100 * min(ratio / 1.2, 1)) // 100


def is_short(output: Any, usual: Any) -> Any:
    return 10 * output < 6 * usual - 40


def may_be_short(output: Any, usual: Any, characters: Any) -> Any:
    is_long = characters > LONG_SENTENCE
    return (10 * output < 8 * usual - 50) | is_long & (10 * output < 11 * usual)


def least_gain(usual: Any) -> Any:
    """If a sentence's clauses give fewer further tokens, its first output was only terse."""
    return usual * 15 // 100 + 1
