"""Cutting a message into the segments that a model translates, and what stays between them."""

from bisect import bisect
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from operator import add
from typing import NamedTuple

from keras_seq2seq.documents import icu
from keras_seq2seq.documents.codes import (
    MARKS,
    Masked,
    outside_spans,
    replaced,
    span_kinds,
    with_codes,
)
from keras_seq2seq.documents.document import Untranslatable
from keras_seq2seq.documents.labels import AccessKey, ended_like
from keras_seq2seq.documents.placeholders import is_date_pattern, placeholders
from keras_seq2seq.text.characters import NEWLINE, UNSPACED, WHITE, blanked, compiled
from keras_seq2seq.text.readable import readable
from keras_seq2seq.text.rewriting import TRANSLATABLE
from keras_seq2seq.text.sentences import ABBREVIATIONS, NO_END
from keras_seq2seq.text.spans import SPANS, SpanKind

# A long line that stops in mid-sentence, as in a program's help.
_WRAPPED = r"(?<=[^\n]{39}[\p{L},]) ?\r?\n(?=\p{Ll})"
# Any line break but one after a sentence or a sound, or before another speaker.
_SPEAKER = r"<v[ .][^<>]*>|>>|&gt;&gt;"
_IN_A_CUE = (
    r"(?<=\S)(?<![.!?…。！？♪♫\])][\"”»]?(?:</\w+>)*) *(?:\r\n?|\n) *"
    rf"(?!(?:<[^<>]*>|\{{[^{{}}]*\}})*(?:[-–—♪♫\[]|\p{{Lu}}{{2,}}:|{_SPEAKER}))(?=\S)"
    r"|(?<=\p{L}(?:\.\.\.|…)) *(?:\r\n?|\n) *(?=\p{Ll})"
)
_BLOCK = r"</?(?i:p|div|[oud]l|li|d[dt]|h[1-6r]|t[rdh]|blockquote)(?:\s[^<>]*)?/?>"
_BREAK = r"(?:<(?i:br) ?/?>)++"
# Between two elements that are not part of one sentence, or else any white space.
_GAP = (
    rf"((?:{WHITE}*+{_BLOCK})++{WHITE}*|(?<=[.!?:]) *+{_BREAK}{WHITE}*"
    rf"|(?<=[.!?:]</\w+>){WHITE}*(?=<\w)|(?<=</\w+>)(?=<\w))|{WHITE}+"
)
# What a model need not see, and might move: a dash, a subtitle's position, tags round everything.
_LEAD = r"(?:\{\\[^{}]*\}|[-–—•*] +|(?:[♪♫]|>>|&gt;&gt;) *|-(?=\p{Lu}(?!,| {2})))*+"
_ENCLOSED = rf"({_LEAD}(?:<\w[^<>]*> *+{_LEAD})++)((?:\s*+[^<>\s])++)((?: *</\w+>)++)"
_LED = rf"(?s)({_LEAD})(.*)()"
_BARE_AMPERSAND = r"&(?!#?\w+;)"
_WORD_GAP = rf" +|(?<={UNSPACED}|[，。、])(?=[{UNSPACED}--\p{{P}}--\p{{Script=Hangul}}])"
_COMMA_PULL = 8  # characters


class _Syntax(NamedTuple):
    """What holds for all the segments of a message."""

    spoken: bool
    has_cases: bool
    may_be_icu: bool
    doubles_apostrophes: bool


class Segment:
    """Text on one line, or in one sentence over several. `source` is for the model."""

    def __init__(self, text: str, following: str, syntax: _Syntax) -> None:
        self._following, self._syntax = following, syntax
        breaks = _soft_breaks(text, syntax.spoken)
        self._breaks = [text[start:end] for start, end in breaks]
        bounds = [0, *(bound for each in breaks for bound in each), len(text)]
        text = " ".join(text[start:end] for start, end in list(pairwise(bounds))[::2])
        text, self._key = (text, None) if syntax.spoken else AccessKey.taken_from(text)
        self._masked = Masked(with_codes(text, placeholders(syntax.spoken, syntax.has_cases)))
        text = self._masked.text
        self.source = _with_ampersands(text)
        self._escapes_ampersands = self.source != text
        if syntax.doubles_apostrophes:
            self.source = replaced(self.source, "''", "'")

    def translation(self, output: str, protect: bool = True) -> str:
        """Raises `Untranslatable` if the output would spoil the message."""
        output = output.strip()
        if not output:
            raise Untranslatable("Its output is empty.")
        if MARKS.findall(output) != MARKS.findall(self.source):
            raise Untranslatable("Its output lacks an inline code, or has one too many.")
        if self._syntax.has_cases and output.count("#") > self.source.count("#"):
            raise Untranslatable("Its output has a '#' that its source lacks.")
        if protect:
            _check_spans(self.source, output)
            output = ended_like(self.source, _with_filled_tags(self.source, output))
        if not compiled(NEWLINE).search(self.source):  # a new break could end a row or a cue
            output = compiled(f"[\0\t{NEWLINE}]+").sub(" ", output)
        output = self._escaped(output)
        output = self._key.put_into(output) if self._key else output
        if self._breaks:
            first, *lines = shared_out(output, [1] * (len(self._breaks) + 1))
            output = first + "".join(map(add, self._breaks, lines))
        return self._masked.restored(output)

    def _escaped(self, output: str) -> str:
        if self._escapes_ampersands:
            output = replaced(output, _BARE_AMPERSAND, "&amp;")
        if self._syntax.doubles_apostrophes:
            return replaced(output, "'", "''")
        if not self._syntax.may_be_icu or icu.starts_quoting(self.source, self._following):
            return output
        if icu.starts_quoting(output, self._following):
            return icu.with_curly_apostrophes(output)
        return output


def segments(message: str, spoken: bool) -> list[str | Segment]:
    """The message in order. A text among them stays as it is."""
    frame = [0, *(bound for bounds in icu.frame(message) for bound in bounds), len(message)]
    may_be_icu = not spoken and ("{" in message or "<" in message)
    syntax = _Syntax(spoken, len(frame) > 2, may_be_icu, icu.doubles_apostrophes(message))
    found: list[str | Segment] = []
    done = 0
    for i, (start, end) in enumerate(pairwise(frame)):
        for k, piece in enumerate(_lines(message[start:end], spoken)):
            done += len(piece)
            if i % 2 or k % 2 or is_date_pattern(piece):
                found.append(piece)
                continue
            before, text, after = _without_edges(piece)
            segment = Segment(text, after[:1] or message[done : done + 1], syntax)
            found += before, segment if _has_words(segment.source) else text, after
    return found


def _soft_breaks(text: str, spoken: bool) -> list[tuple[int, int]]:
    """The line breaks inside a sentence."""
    if "\n" not in text and "\r" not in text:
        return []
    # The dot of "Mr." ends nothing, though those of "So do I." and "At 11:00." do.
    dots = ABBREVIATIONS.kinds(compiled(rf"{NEWLINE}|\bI\b|(?<=\d)[.:](?=\d)").sub(" ", text))
    text = compiled(r"\.").sub(lambda dot: "x" if dots[dot.start()] == NO_END else ".", text)
    return [each.span() for each in compiled(_IN_A_CUE if spoken else _WRAPPED).finditer(text)]


def _lines(text: str, spoken: bool) -> Iterator[str]:
    """Yields texts, and between them the white space at a hard break, a column or an edge."""
    done, spans = 0, span_kinds(text)
    whole = bytearray(kind == SpanKind.FREE for kind in spans)
    for start, end in _soft_breaks(text, spoken):
        whole[start:end] = [1] * (end - start)
    for gap in compiled(_GAP).finditer(blanked(text, whole, "x")):
        at_edge = not gap.start() or gap.end() == len(text)
        is_wide = compiled(f"\t|{NEWLINE}| {{3}}").search(gap[0]) and not spans[gap.start()]
        if at_edge or is_wide or gap[1] is not None:
            yield from (text[done : gap.start()], text[gap.start() : gap.end()])
            done = gap.end()
    yield text[done:]


def _without_edges(line: str) -> tuple[str, str, str]:
    """What stands before the text, the text, and what stands after it."""
    parts = compiled(_ENCLOSED).fullmatch(line) or compiled(_LED).fullmatch(line)
    assert parts
    text = parts[2].rstrip("♪♫ ")
    return parts[1], text, line[parts.start(2) + len(text) :]


def _with_ampersands(text: str) -> str:
    """As a span, the &amp; of "Terms &amp; conditions" would be taken for a noun."""
    if "&amp;" not in text or "&" in outside_spans(text):
        return text
    spans = span_kinds(text)
    entities = compiled(r"&amp;(?!#?\w+;)")
    return entities.sub(lambda x: "&" if spans[x.start()] == SpanKind.ENTITY else x[0], text)


def _has_words(text: str) -> bool:
    return compiled(TRANSLATABLE).search(outside_spans(text)) is not None


def _check_spans(source: str, output: str) -> None:
    """Not every decoder can be made to keep them, and none is kept from making up markup."""
    source, kinds = readable(source, span_kinds(source))
    found = SPANS.find(source) if any(kinds) else ()
    spans = (source[start:end] for start, end, _ in found if kinds[start])
    for span, count in Counter(spans).items():
        if output.count(span) < count:
            raise Untranslatable(f"Its output lacks {span!r:.40}.")
    for sign in "{}<>|":
        if output.count(sign) > source.count(sign):
            raise Untranslatable(f"Its output has a {sign!r} that its source lacks.")


def _with_filled_tags(source: str, output: str) -> str:
    """A model may leave a link's word outside it, mostly just before. Nobody could click that."""
    empty = compiled(r"(?P<tags><+) *(?P<ends>>+)")
    if not compiled(r"</|\[/").search(output) or empty.search(_shape(source)):
        return output
    while empty.search(shape := _shape(output)):
        before = compiled(rf"(?P<word>\bw+) *{empty.pattern}").search(shape)
        found = before or compiled(rf"{empty.pattern} *(?P<word>w+)").search(shape)
        if not found:
            raise Untranslatable("Its output has nothing between two tags.")
        filled = "".join(output[slice(*found.span(x))] for x in ("tags", "word", "ends"))
        output = output[: found.start()] + filled + output[found.end() :]
    return output


def _shape(text: str) -> str:
    """For each character, "<" or ">" in a tag that opens or closes, "w" in a word, " " or "."."""
    plain = compiled(r"[^\w ]").sub(".", compiled(r"\w|(?<=\w)['’\-](?=\w)").sub("w", text))
    signs = {SpanKind.OPENING_TAG: "<", SpanKind.CLOSING_TAG: ">"}
    kinds = zip(span_kinds(text), plain, strict=True)
    return "".join(signs.get(SpanKind(kind), "w") if kind else own for kind, own in kinds)


def shared_out(text: str, weights: Sequence[int]) -> list[str]:
    """Cuts it in those proportions, as far as it has gaps. A comma draws a cut to itself."""
    gaps = list(compiled(_WORD_GAP).finditer(blanked(text, span_kinds(text), "x"), 1))
    starts = [gap.start() for gap in gaps]
    pulls = [_COMMA_PULL * (text[start - 1] in ",;:.!?，。、") for start in starts]
    *ends, total = accumulate(weights)
    shares, done, first = [], 0, 0
    for cut, end in enumerate(ends[: len(gaps)]):
        aim = len(text) * end / total
        last = max(len(gaps) - len(ends) + cut, first)  # each further cut needs a gap too
        last = min(last, max(bisect(starts, aim) + _COMMA_PULL, first))
        best = min(range(first, last + 1), key=lambda i: abs(starts[i] - aim) - pulls[i])
        shares.append(text[done : starts[best]])
        done, first = gaps[best].end(), best + 1
    return [*shares, text[done:]]
