"""Cutting a message into the segments that a model translates, and what stays between them."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise

from keras_seq2seq.documents import icu
from keras_seq2seq.documents.codes import MARKS, Masked, with_codes
from keras_seq2seq.documents.document import Untranslatable
from keras_seq2seq.text.characters import NEWLINE, UNSPACED, WHITE, blanked, compiled
from keras_seq2seq.text.readable import readable
from keras_seq2seq.text.rewriting import TRANSLATABLE
from keras_seq2seq.text.spans import SPANS, span_kinds

# A long line that stops in mid-sentence, as in a program's help.
_WRAPPED = r"(?<=[^\n]{39}[\p{L},]) ?\r?\n(?=\p{Ll})"
# Any line break but one after a sentence or a sound, or before another speaker.
_IN_A_CUE = (
    r"(?<=\S)(?<![.!?…。！？♪\])][\"”»]?(?:</\w+>)*) *(?:\r\n?|\n) *"
    r"(?!(?:<[^<>]*>|\{[^{}]*\})*(?:[-–—♪\[]|\p{Lu}{2,}:))(?=\S)"
)

_LINK_END = r"\]\((?:[^()\[\s]+|inflect: \w+)\)"
_PLACEHOLDERS = (
    r"\$t\([^()]*\)"  # i18next
    r"|@(?:\.\w+)?:[\w.]*\w"  # Vue I18n
    r"|\$\w+\$"  # browser extensions
    r"|%(?:\d+\$)?#@\w+@|\$\(\w+\)"  # Xcode
    rf"|(?P<opening>[!^]?\[(?=[^\[\]]*+{_LINK_END}))|(?P<closing>{_LINK_END})"  # Markdown, Swift
    r"|\[\[\w+\]\]"  # templates
    r"|(?<![\w:]):[a-z_]\w+"  # Laravel
    r"|%\(\w+\)[-+#\d.]*[a-z]|%[\d.]*<PRI\w+>"  # Python and C
    r"|(?<![^\s\[(\"'])(?:--[a-z][\w-]*|-[A-Za-z](?![\w'’]))"  # a program's options
)
# Between two elements that are not part of one sentence, or else any white space.
_GAP = rf"((?<=[.!?:]</\w+>){WHITE}*(?=<\w)|(?<=</\w+>)(?=<\w))|{WHITE}+"
_IN_A_CASE = re.compile(f"{_PLACEHOLDERS}|#|'[{{}}#][^']*'")
# What a model need not see, and might move: a dash, a subtitle's position, tags round everything.
_LEAD = r"(?:\{\\[^{}]*\}|[-–—•*♪] +|-(?=\p{Lu}(?!,| {2})))*+"
_ENCLOSED = rf"({_LEAD}(?:<\w[^<>]*> *+{_LEAD})++)((?:\s*+[^<>\s])++)((?: *</\w+>)++)"
_LED = rf"(?s)({_LEAD})(.*)()"


class Segment:
    """Text on one line, or in one sentence over several."""

    def __init__(self, text: str, soft_break: str, in_a_case: bool) -> None:
        self._breaks = compiled(soft_break).findall(text)
        pattern = _IN_A_CASE if in_a_case else re.compile(_PLACEHOLDERS)
        self._masked = Masked(with_codes(compiled(soft_break).sub(" ", text), pattern))
        self.source = self._masked.text

    def translation(self, output: str, protect: bool = True) -> str:
        """Raises `Untranslatable` if the output would spoil the message."""
        output = output.strip()
        if not output:
            raise Untranslatable("Its output is empty.")
        if MARKS.findall(output) != MARKS.findall(self.source):
            raise Untranslatable("Its output lacks an inline code, or has one too many.")
        if protect:
            _check_spans(self.source, output)
        if not compiled(NEWLINE).search(self.source):  # a new break could end a row or a cue
            output = compiled(f"[\0\t{NEWLINE}]+").sub(" ", output)
        if "'{" not in self.source:  # in ICU's syntax, the apostrophe of l'{name} would quote it
            output = re.sub(r"(?<=\w)'(?=\{)", "’", output)
        return self._masked.restored(_wrapped(output, self._breaks))


def segments(message: str, spoken: bool) -> list[str | Segment]:
    """The message in order. A text among them stays as it is."""
    soft_break = _IN_A_CUE if spoken else _WRAPPED
    frame = [0, *(bound for bounds in icu.frame(message) for bound in bounds), len(message)]
    found: list[str | Segment] = []
    for i, (start, end) in enumerate(pairwise(frame)):
        for k, piece in enumerate(_lines(message[start:end], soft_break)):
            if i % 2 or k % 2:
                found.append(piece)
                continue
            parts = compiled(_ENCLOSED).fullmatch(piece) or compiled(_LED).fullmatch(piece)
            assert parts
            segment = Segment(parts[2], soft_break, in_a_case=len(frame) > 2)
            found += parts[1], segment if _has_words(segment.source) else parts[2], parts[3]
    return found


def _lines(text: str, soft_break: str) -> Iterator[str]:
    """Yields texts, and between them the white space at a hard break, a column or an edge."""
    hard = compiled(soft_break).sub(lambda soft: "x" * len(soft[0]), text)
    done, spans = 0, span_kinds(text)
    for gap in compiled(_GAP).finditer(hard):
        at_edge = not gap.start() or gap.end() == len(text)
        is_wide = compiled(f"\t|{NEWLINE}| {{3}}").search(gap[0]) and not spans[gap.start()]
        if at_edge or is_wide or gap[1] is not None:
            yield from (text[done : gap.start()], gap[0])
            done = gap.end()
    yield text[done:]


def _has_words(text: str) -> bool:
    return compiled(TRANSLATABLE).search(blanked(text, span_kinds(text), " ")) is not None


def _check_spans(source: str, output: str) -> None:
    """Not every decoder can be made to keep them, and none is kept from making up markup."""
    source, kinds = readable(source, span_kinds(source))
    spans = (source[start:end] for start, end, _ in SPANS.find(source) if kinds[start])
    for span, count in Counter(spans).items():
        if output.count(span) < count:
            raise Untranslatable(f"Its output lacks {span!r:.40}.")
    for sign in "{}<>|":
        if output.count(sign) > source.count(sign):
            raise Untranslatable(f"Its output has a {sign!r} that its source lacks.")


def _wrapped(text: str, breaks: list[str]) -> str:
    """Puts the breaks back so that the lines are about equally long, as far as there are gaps."""
    if not breaks:
        return text
    outside = blanked(text, span_kinds(text), "x")
    gaps = compiled(rf" +|(?<={UNSPACED})(?=[{UNSPACED}--\p{{P}}--\p{{Script=Hangul}}])")
    lines: list[str] = []
    done = 0
    for left, line_break in zip(range(len(breaks) + 1, 1, -1), breaks, strict=True):
        aim = done + (len(text) - done) // left
        near = gaps.finditer(outside, done + 1, 2 * aim - done + 20)
        if gap := min(near, key=lambda gap: abs(gap.start() - aim), default=None):
            lines += text[done : gap.start()], line_break
            done = gap.end()
    return "".join([*lines, text[done:]])
