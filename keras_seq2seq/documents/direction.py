"""Settling the languages between the flags, the file and the model."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from keras_seq2seq.corpus.files import DataFile
from keras_seq2seq.documents.document import Document, Job
from keras_seq2seq.errors import InputError, notify
from keras_seq2seq.languages import language_tag, output_locale, same_language, subtags
from keras_seq2seq.runtime.manifest import Manifest
from keras_seq2seq.runtime.prompts import prefix_of, with_prompt
from keras_seq2seq.runtime.provenance import Provenance, Trained
from keras_seq2seq.text.languages import Languages
from keras_seq2seq.text.tokenizer import Tokenizer

_T5_TASK = re.compile(r"(?i)\s*translate (\w+) to (\w+)")
_OPUS_PAIR = re.compile(r"(?:.*/)?opus-mt-(?:tc-\w+-)?([a-z]{2})-([a-z]{2})$")


class Direction:
    """`given` has the search options of the flags. Unlike `generate`, any model takes languages."""

    def __init__(self, manifest: Manifest, given: Mapping[str, Any]) -> None:
        self._manifest, self._given = manifest, dict(given)
        tokenizer = with_prompt(manifest.text_tokenizer(), {"prefix": given["prefix"]})
        self._tokens = Languages.of(tokenizer)
        self._task = _T5_TASK.match(prefix_of(tokenizer))
        self._own_source, self._own_target = own_languages(tokenizer, manifest.provenance)
        self._named = ""  # the locale in the output's path

    def with_languages(self, job: Job, file: DataFile) -> Job:
        """Each is spelt as the output must declare it."""
        self._named = output_locale(job.out, Path(file.name))
        asked, named = self._asked("target_language"), _spelt(self._named, job.out)
        if asked and named and subtags(asked)[:2] == subtags(named)[:2]:
            # Flutter refuses a file whose name and @@locale differ at all.
            asked = named if job.out.suffix == ".arb" or not subtags(asked).region else asked
        elif asked:
            asked = _spelt(self._given["target_language"], job.out) or asked
        return replace(
            job,
            asked_language=asked,
            likely_language=named or self._own_target,
            source_language=self._asked("source_language") or self._own_source,
        )

    def options(self, name: str, document: Document, job: Job) -> dict[str, Any]:
        """For the search. A model of several languages is told those of the file."""
        source, declared = document.languages if document.entries else ("", "")
        given = self._given | {"n_best": 1}
        given["target_language"] = self._target(name, declared, job)
        if not self._tokens.forced:
            given["source_language"] = None
            own = self._own_source
            if own and language_tag(source) and not same_language(own, source):
                notify(f"{name} has its sources in {source}, but the model reads {own}.")
        elif language_tag(source) and not given["source_language"]:
            given["source_language"] = source
        if given["protect"] is None and self._manifest.can_protect:
            given["protect"] = True
        elif given["protect"] is None and self._manifest.frozen:
            notify("This LiteRT file may change variables and tags. Export it again, with protect.")
        options = self._manifest.options(given)
        return vars(options) | {"glossary": options.glossary or {}}  # it is read only once

    def _target(self, name: str, declared: str, job: Job) -> str | None:
        """What the model is told. It is an error if the output would be in the wrong language."""
        asked, own = job.asked_language, self._own_target
        claims = {f"{name} is for {declared}": declared} if language_tag(declared) else {}
        if self._named:
            claims[f"{job.out} is named for {self._named}"] = self._named
        if asked:
            for claim, tag in claims.items():
                if subtags(tag)[:2] != subtags(asked)[:2]:
                    notify(f"{claim}, but --target-language is {asked}.")
            claims = {f"--target-language is {asked}": self._given["target_language"]}
        elif len(claims) > 1 and not same_language(declared, self._named):
            raise InputError(f"{', but '.join(claims)}. Rename --out, or give --target-language.")
        if not claims:
            return None
        claim, target = max(claims.items(), key=lambda each: "-" in language_tag(each[1]))
        if self._tokens:
            try:
                is_own = not asked and language_tag(target) == own
                return None if is_own else self._tokens.resolve(target)
            except InputError as error:
                raise InputError(f"{claim}. {error}") from None
        if own and not same_language(own, target):
            change = "Give another --prefix or model" if self._task else "Choose another model"
            way_out = "" if asked else f", or --target-language {own} if you want {own} there"
            raise InputError(f"{claim}, but the model writes {own}. {change}{way_out}.")
        return None

    def _asked(self, option: str) -> str:
        if not (name := self._given[option]):
            return ""
        if not (tag := language_tag(name) or (self._tokens and self._tokens.resolve(name))):
            raise InputError(f"{name!r:.40} is no language code. Give one such as de or pt-BR.")
        return str(tag)


def own_languages(tokenizer: Tokenizer, origin: Provenance) -> tuple[str, ...]:
    """As a model's prefix, its tokens, its teacher or its checkpoint's name tell them, or ""."""
    names: Iterable[str] = "", ""
    is_tuned = any(isinstance(each, Trained) for each in origin.events)
    if task := _T5_TASK.match(prefix_of(tokenizer)):
        names = task.groups()
    elif tokens := Languages.of(tokenizer):
        # The regions in mBART's codes say nothing, but for Chinese.
        regions = "(?<!zh)_[A-Z]{2}$" if tokens.forced else ""
        names = (re.sub(regions, "", code or "") for code in (tokens.source, tokens.target))
    elif taught := origin.distilled:
        names = taught.source_language, taught.target_language
    elif origin.imported and not is_tuned:
        pair = _OPUS_PAIR.match(origin.imported.checkpoint)
        names = pair.groups() if pair else names
    return tuple(map(language_tag, names))


def _spelt(name: str, out: Path) -> str:
    """Only gettext writes sr@latin."""
    return name if "@" in name and out.suffix in (".po", ".pot") else language_tag(name)
