"""Rewriting a sentence for the model: stand-ins for spans, the glossary's terms, no capitals."""

from contextlib import suppress
from typing import NamedTuple

from keras_seq2seq.errors import InputError
from keras_seq2seq.text.characters import (
    LETTER,
    UNSPACED,
    WHITE,
    blanked,
    compiled,
    in_capitals,
    in_small_letters,
    into_capitals,
    is_in,
)
from keras_seq2seq.text.coverage import Coverage
from keras_seq2seq.text.languages import Languages
from keras_seq2seq.text.listed import WordVocabulary
from keras_seq2seq.text.spans import SpanKind, span_kinds
from keras_seq2seq.text.stand_ins import MOST, ConstraintKind, Span, StandIns
from keras_seq2seq.text.terms import Glossary, TermStyle, folded, term_ids, written
from keras_seq2seq.text.tokenizer import Tokenizer, sides_of
from keras_seq2seq.text.vocabulary import any_of

NO_TERM = "\uffef"  # a word of its own that no term has
NO_SPAN = "\n"  # it ends any span but a tag with attributes
ALWAYS_KEPT = r"\p{No}"  # ½ and ²
# Rare punctuation and Chinese characters are better translated badly than not at all.
KEPT_IF_RARE = rf"[^\p{{P}}{WHITE}{UNSPACED}]"
IN_A_WORD = rf"[{LETTER}\p{{Cf}}]"
IN_A_NUMBER = "[.,:]"  # between digits, it is part of their word
TRANSLATABLE = r"[\p{L}\p{N}]"
BEFORE_A_WORD = f"[{WHITE}{UNSPACED}]"

# Where a model has a reason of its own to say a term, it does best from the source as it stands.
# So where terms are forced, both are searched. Forcing a term may cost this much
# log-probability before copying wins. A model trained here smooths its labels, so no word
# costs it very much.
TERM_MARGINS = {TermStyle.REPLACED: 6.0, TermStyle.ANNOTATED: 3.0}

_WORD_OR_SIGN = f"(?s)(?:{IN_A_WORD}|(?<=[0-9]){IN_A_NUMBER}(?=[0-9]))+|."

Ids = tuple[int, ...]


class Rules(NamedTuple):
    """How the sentences of one source are rewritten."""

    glossary: Glossary | None = None
    protect: bool = False
    complete: bool = True  # its output needs every span, as a summary does not
    needs_words: bool = False  # without one it is copied, as a date must not be
    free: bool = True  # the caller gives nothing of its output


class Rewritten(NamedTuple):
    text: str
    spans: tuple[Span, ...] = ()
    required: tuple[tuple[Ids, ConstraintKind], ...] = ()  # what a search would have to force
    edited: bytes = b""  # for each character of the sentence, 1 in a span or a term
    crowded: bool = False  # it has more spans than there are names, and the rest stay as they are
    copied: bool = False  # the model has nothing to translate
    shown: str = ""  # if the model can be shown terms, the text with them
    term_margin: float = 0.0  # by how much the output of that must be likelier, to be taken
    was_in_capitals: bool = False  # so its output goes into capitals


class Term(NamedTuple):
    start: int
    end: int
    target: str
    ids: Ids  # none if it takes a stand-in


class Rewriter:
    def __init__(
        self,
        tokenizer: Tokenizer,
        style: TermStyle,
        apart: bool = False,
        folds_capitals: bool = False,
    ) -> None:
        """With `apart`, and among words, a stand-in has a space on each side."""
        self.tokenizer, self.style, self.folds_capitals = tokenizer, style, folds_capitals
        self.sets_apart = apart or isinstance(sides_of(tokenizer).source.vocabulary, WordVocabulary)
        self.stand_ins = StandIns(tokenizer)
        sides = sides_of(tokenizer)
        languages = Languages.of(tokenizer)
        as_seen = folded if sides.source.lowercase else str
        self.language_tags = () if languages.forced else tuple(languages.tokens.values())
        self.special_tokens = (*map(as_seen, sides.special_tokens), *self.language_tags)
        self.source, self._target = (
            Coverage(sides_of(tokenizer).source),
            Coverage(sides_of(tokenizer).target),
        )

    def forced_ids(self, target: str) -> Ids:
        """Those of a target term, or none if it must travel as a stand-in."""
        sides = [self._target] + [self.source] * (self.style != TermStyle.FORCED)
        lost = any(any(side.lost(target)) for side in sides)
        looks_alike = compiled("".join(self.stand_ins.look_alike)).search(target)
        return () if lost or looks_alike else self.term_ids(target)

    def term_ids(self, target: str) -> Ids:
        with suppress(InputError):
            return term_ids(target, self.tokenizer)
        return ()

    def without_tag(self, text: str) -> tuple[str, str]:
        """The language tag that starts a text, which each of its sentences needs, and the rest."""
        if not self.language_tags:
            return "", text
        seen = folded(text) if self.source.side.lowercase else text
        start = _after_white(text, 0)
        if not (tag := any_of(self.language_tags).match(seen, start)):
            return "", text
        return text[start : tag.end()] + " ", text[_after_white(text, tag.end()) :]

    def kinds(self, sentence: str) -> bytes:
        """The `SpanKind` of each character, or 0."""
        special = self._special_marks(sentence)
        kinds = span_kinds(blanked(sentence, special, NO_SPAN))
        if not any(special):
            return kinds
        return bytes(
            SpanKind.SPECIAL if x else kind for x, kind in zip(special, kinds, strict=True)
        )

    def rewrite(self, sentence: str, kinds: bytes, rules: Rules) -> Rewritten:
        """Capitals stay as they are unless the output is free."""
        folds = self.folds_capitals and rules.free and in_capitals(blanked(sentence, kinds, " "))
        special = bytes(kind == SpanKind.SPECIAL for kind in kinds)
        lowest, highest = (1, SpanKind.BAR) if rules.protect else (SpanKind.NUMBER,) * 2
        kept = bytearray(kind if lowest <= kind <= highest else 0 for kind in kinds)
        found = rules.glossary.find(blanked(sentence, kinds, NO_TERM)) if rules.glossary else ()
        terms = [self._term(sentence, kept, *each) for each in found]
        if folds:  # as stand-ins they keep their case
            terms = [term._replace(ids=()) for term in terms]
        read = in_small_letters(sentence, special) if folds else sentence
        self._keep_words(blanked(read, special, NO_SPAN), kept, terms, rules.protect)
        runs = (Term(run.start(), run.end(), "", ()) for run in compiled(b"[^\0]+").finditer(kept))
        rewritten = self._edited(sentence, read, kept, sorted([*terms, *runs]), rules)
        return rewritten._replace(was_in_capitals=folds)

    def written(self, ids: list[int], rewritten: Rewritten) -> str:
        """An output for that sentence, still with the names of its stand-ins."""
        output = self.stand_ins.decode(ids) if rewritten.spans else self.tokenizer.decode(ids)
        output = rewritten.text if rewritten.copied else output
        if rewritten.was_in_capitals:
            return into_capitals(output, self._special_marks(output))
        return output

    def _special_marks(self, sentence: str) -> bytearray:
        """1 for each character of a special token, which the model must see as it is."""
        marks = bytearray(len(sentence))
        seen = folded(sentence) if self.source.side.lowercase else sentence
        for match in any_of(self.special_tokens).finditer(seen):
            marks[match.start() : match.end()] = [1] * len(match[0])
        return marks

    def _term(self, sentence: str, kept: bytearray, start: int, end: int, target: str) -> Term:
        """After a quote or a hyphen a model copies a word in other tokens than those forced."""
        free = not start or kept[start - 1] or is_in(BEFORE_A_WORD, sentence[start - 1])
        usual = free or self.style == TermStyle.FORCED
        return Term(start, end, target, self.forced_ids(target) if usual else ())

    def _keep_words(self, sentence: str, kept: bytearray, terms: list[Term], protect: bool) -> None:
        """Adds to `kept` the words that the model cannot read, or could take for a stand-in."""
        taken = bytearray(kept)
        for start, end, *_ in terms:
            taken[start:end] = [1] * (end - start)
        rest = blanked(sentence, taken, " ")
        odd = self.source.lost(rest) if protect else bytearray(len(rest))
        for i, character in enumerate(rest if protect and not rest.isascii() else ""):
            if not character.isascii() and self._is_rare(character):
                odd[i] = 1
        if any(kept) or any(odd) or not all(term.ids for term in terms):
            for match in compiled("".join(self.stand_ins.look_alike)).finditer(rest):
                odd[match.start()] = 1
        for word in compiled(_WORD_OR_SIGN).finditer(rest if any(odd) else ""):
            if any(odd[word.start() : word.end()]):
                kept[word.start() : word.end()] = [SpanKind.FREE] * len(word[0])

    def _is_rare(self, character: str) -> bool:
        rare = self.source.needs_bytes(character) and is_in(KEPT_IF_RARE, character)
        return rare or is_in(ALWAYS_KEPT, character)

    def _edited(
        self, sentence: str, read: str, kept: bytearray, edits: list[Term], rules: Rules
    ) -> Rewritten:
        """`read` is the sentence in the case in which the model reads it."""
        parts: list[str] = []
        spans: list[Span] = []
        required, shown, done, crowded = [], {}, 0, False
        edited = bytearray(len(sentence))
        for start, end, target, ids in edits:
            edited[start:end] = [1] * (end - start)
            if not ids and len(spans) == MOST:
                crowded = True
                continue
            parts.append(read[done:start])
            done = end
            if ids:
                glued = start and not kept[start - 1] and not is_in(WHITE, sentence[start - 1])
                space = " " if glued and self.style == TermStyle.REPLACED else ""
                shown[len(parts)] = space + written(self.style, sentence[start:end], target)
                parts.append(sentence[start:end])
                required.append((ids, ConstraintKind.TERM))
                continue
            span = _span(sentence, kept, start, end, target)
            before, after = (" " * (self.sets_apart or tight) for tight in span[-2:])
            parts.append(before + self.stand_ins.names[len(spans)] + after)
            kind = ConstraintKind.ORDERED_STAND_IN if span.ordered else ConstraintKind.STAND_IN
            required += [(self.stand_ins.ids(len(spans)), kind)] * rules.complete
            spans.append(span)
        parts.append(read[done:])
        wordy = compiled(r"\p{L}" if rules.needs_words else TRANSLATABLE)
        wordless = not (shown or crowded or wordy.search("".join(parts[::2])))
        copied = wordless and rules.free and (rules.protect or bool(spans))
        own = "".join(parts), tuple(spans), tuple(required), bytes(edited), crowded, copied
        if not shown or self.style == TermStyle.FORCED:
            return Rewritten(*own)
        with_terms = "".join(shown.get(i, part) for i, part in enumerate(parts))
        return Rewritten(*own, with_terms, TERM_MARGINS[self.style] * len(shown))


def _after_white(text: str, start: int) -> int:
    solid = compiled(f"[^{WHITE}]").search(text, start)
    return solid.start() if solid else len(text)


def _span(sentence: str, kept: bytearray, start: int, end: int, target: str) -> Span:
    """A model copies a stand-in best if it is a word of its own, and a tag's content likewise."""
    before, after = sentence[start - 1 : start] or " ", sentence[end : end + 1] or " "
    closes, opens = kept[start] == SpanKind.CLOSING_TAG, kept[end - 1] == SpanKind.OPENING_TAG
    return Span(
        text=target or sentence[start:end],
        ordered=max(kept[start:end]) >= SpanKind.ORDERED,
        before=before,
        after=after,
        tight_before=is_in(LETTER, before) or closes and not is_in(WHITE, before),
        tight_after=is_in(LETTER, after) or opens and not is_in(WHITE, after),
    )
