"""From a request's texts and options to the rows that the model will search."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from fastapi import HTTPException

from keras_seq2seq.errors import InputError
from keras_seq2seq.runtime.jobs import Source
from keras_seq2seq.runtime.manifest import Manifest
from keras_seq2seq.runtime.notices import prompt_notices
from keras_seq2seq.runtime.options import MAX_SENTENCES, MAX_TEXT_BYTES, SearchOptions
from keras_seq2seq.runtime.prompts import described_prompt, with_prompt
from keras_seq2seq.runtime.rows import Row, RowMaker
from keras_seq2seq.serving.limits import (
    MAX_REQUEST_SENTENCES,
    MAX_REQUEST_WORK,
    MAX_TERM_CHARACTERS,
    MAX_TERM_MATCHES,
    MAX_TERM_WORDS,
)
from keras_seq2seq.text import sentences
from keras_seq2seq.text.terms import Glossary


@dataclass(frozen=True)
class Job:
    """All that decides a request's answer. Nothing in it comes from another request."""

    maker: RowMaker
    sources: Sequence[Source]
    notices: Sequence[str]


class JobMaker:
    def __init__(self, manifest: Manifest, defaults: Mapping[str, Any]) -> None:
        """`defaults` are the server's search options. A file among them is read only here."""
        self.manifest, self.defaults = manifest, manifest.options(defaults)
        self.defaults.check_work()
        checked = vars(self.defaults) | {"glossary": self.defaults.glossary or {}}
        self._given = {name: checked[name] for name, x in defaults.items() if x is not None}
        tokenizer = manifest.source_tokenizer
        self.framing = described_prompt(tokenizer and with_prompt(tokenizer, vars(self.defaults)))

    def job(
        self, texts: Sequence[str | bytes], options: Mapping[str, Any], truncate: bool = False
    ) -> Job:
        """A bad option is an error. A bad text only gets no rows."""
        _check_size(len(texts), 0)
        maker = RowMaker(self.manifest, self._options(options), truncate)
        if options.get("glossary"):
            _check_glossary(maker.options.glossary, texts)

        def rows(text: str | bytes, index: int) -> list[Row]:
            return maker.rows(_readable(text, maker.options), number=index)

        sources, count, work = [], 0, 0
        for index, text in enumerate(texts):
            sources.append(source := Source.of(rows, text, index))
            count += len(source.rows)
            work += sum(maker.shape(row).work for row in source.rows)
            _check_size(count, work)
        return Job(maker, sources, list(prompt_notices(self.manifest, maker.options)))

    def _options(self, given: Mapping[str, Any]) -> SearchOptions:
        if not given:
            return self.defaults
        options = self.manifest.options({**self._given, **given})
        options.check_work()
        return options


def _readable(text: str | bytes, options: SearchOptions) -> str:
    """Has the limits of an exported file that takes text."""
    text = text.decode() if isinstance(text, bytes) else text
    if (size := len(text.encode())) > MAX_TEXT_BYTES:
        raise InputError(f"It has {size:,} bytes, and may have {MAX_TEXT_BYTES:,}. Split it.")
    may_have_more = options.split_sentences and len(text) > MAX_SENTENCES
    if may_have_more and len(sentences.split(text)) > MAX_SENTENCES:
        raise InputError(f"It has over {MAX_SENTENCES:,} sentences. Split it.")
    return text


def _check_glossary(glossary: Glossary, texts: Sequence[str | bytes]) -> None:
    if glossary.most_words > MAX_TERM_WORDS:
        raise InputError(f"A glossary's source term may have {MAX_TERM_WORDS} words at most.")
    if max(map(len, glossary.terms.values())) > MAX_TERM_CHARACTERS:
        raise InputError(
            f"A glossary's target term may have {MAX_TERM_CHARACTERS} characters at most."
        )
    matches = (match for text in texts if isinstance(text, str) for match in glossary.find(text))
    if any(islice(matches, MAX_TERM_MATCHES, None)):
        raise HTTPException(
            413, f"A request's glossary may match {MAX_TERM_MATCHES:,} times at most. Split it."
        )


def _check_size(count: int, work: int) -> None:
    if count > MAX_REQUEST_SENTENCES:
        raise HTTPException(
            413, f"A request may have {MAX_REQUEST_SENTENCES:,} sentences at most. Split it."
        )
    if work > MAX_REQUEST_WORK:
        raise HTTPException(
            413,
            "The beam size times the length limit, summed over a request's sentences, may be "
            f"{MAX_REQUEST_WORK:,} at most. Split it, or lower beam_size or max_length.",
        )
