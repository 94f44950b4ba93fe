"""Settling the languages between the flags, the file and the model."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from keras_seq2seq.corpus.files import DataFile
from keras_seq2seq.documents.document import Document, Job
from keras_seq2seq.errors import InputError, notify
from keras_seq2seq.languages import language_tag, same_language, split_locale
from keras_seq2seq.runtime.framing import with_framing
from keras_seq2seq.runtime.manifest import Manifest
from keras_seq2seq.text.languages import Languages
from keras_seq2seq.text.source_prefix import prefix_of


class Direction:
    """`given` has the search options of the flags. Unlike `generate`, any model takes languages."""

    def __init__(self, manifest: Manifest, given: Mapping[str, Any]) -> None:
        self._manifest, self._given = manifest, dict(given)
        tokenizer = with_framing(manifest.text_tokenizer(), {"prefix": given["prefix"]})
        self._tokens = Languages.of(tokenizer)
        task = re.match(r"(?i)\s*translate (\w+) to (\w+)", prefix_of(tokenizer))
        own = task.groups() if task else (self._tokens.source, self._tokens.target)
        self._own_source, self._own_target = (language_tag(each or "") for each in own)

    def with_languages(self, job: Job, file: DataFile) -> Job:
        _, named = split_locale(job.out)
        if named == split_locale(Path(file.name))[1]:  # as when both lie in a folder named en
            named = ""
        return replace(
            job,
            asked_language=self._asked("target_language"),
            likely_language=language_tag(named) or self._own_target,
            source_language=self._asked("source_language") or self._own_source,
        )

    def options(self, name: str, document: Document, job: Job) -> dict[str, Any]:
        """For the search. A model of several languages is told those of the file."""
        source, declared = document.languages if document.entries else ("", "")
        given, target = self._given | {"n_best": 1}, job.language(declared)
        if declared and not same_language(declared, target):
            notify(f"{name} is for {declared}, but --target-language is {target}.")
        if not self._tokens:
            given["target_language"] = None
            if self._own_target and not same_language(self._own_target, target):
                notify(f"{job.out} is for {target}, but the model writes {self._own_target}.")
        elif not given["target_language"] and target not in ("", self._own_target):
            given["target_language"] = language_tag(target) or target
        if not self._tokens.forced:
            given["source_language"] = None
        elif source and not given["source_language"]:
            given["source_language"] = language_tag(source) or source
        if given["protect"] is None and self._manifest.can_protect:
            given["protect"] = True
        elif given["protect"] is None and self._manifest.frozen:
            notify("This LiteRT file may change variables and tags. Export it again, with protect.")
        options = self._manifest.options(given)
        return vars(options) | {"glossary": options.glossary or {}}  # it is read only once

    def _asked(self, option: str) -> str:
        if not (name := self._given[option]):
            return ""
        if not (tag := language_tag(name) or (self._tokens and self._tokens.resolve(name))):
            raise InputError(f"{name!r:.40} is no language code. Give one such as de or pt-BR.")
        return str(tag)
