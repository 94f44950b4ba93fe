"""Translating a file: each distinct segment is searched once, and each output is checked."""

import dataclasses
import itertools
import re
import shutil
import time
from collections.abc import Iterator, Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import Any, NamedTuple

from tqdm import tqdm

from keras_seq2seq.atomic import PathLike, atomic_path, output_file
from keras_seq2seq.corpus.pairs import READING_OPTIONS
from keras_seq2seq.corpus.parts import is_path
from keras_seq2seq.corpus.reading import Column, Place, Reading
from keras_seq2seq.documents.codes import MARKS
from keras_seq2seq.documents.direction import Direction
from keras_seq2seq.documents.document import Job, Untranslatable, hushed
from keras_seq2seq.documents.formats import format_of, read_document
from keras_seq2seq.documents.original import Snapshot
from keras_seq2seq.documents.plan import Plan
from keras_seq2seq.documents.record import Header, Record, digest
from keras_seq2seq.documents.segments import Segment, segments
from keras_seq2seq.errors import InputError, check_choice, notify
from keras_seq2seq.runtime.generator import Generator
from keras_seq2seq.runtime.loading import open_generator
from keras_seq2seq.runtime.notices import FAULTS, LineNotices
from keras_seq2seq.runtime.options import OPTIONS

_SAVE_SECONDS = 10  # about how much work a kill costs


class Report(NamedTuple):
    translated: int
    kept: int
    failed: list[Place]
    stale: list[Place]


def translate_file(
    model: Any,
    path: PathLike,
    out: PathLike,
    *,
    overwrite: bool = False,
    target: Column | None = None,
    batch_size: int = 32,
    workers: int | None = None,
    **options: Any,
) -> Report:
    """Writes the same file with its translations filled in, and never replaces a person's text.

    >>> import keras_seq2seq as ks
    >>> from pathlib import Path
    >>> _ = Path("words.csv").write_text("source,target\\ndog,\\n")
    >>> ks.translate_file("model.keras", "words.csv", "words.csv").translated
    1

    Args:
        model: A model or an export, open or by its path.
        path: A PO, XLIFF, JSON, CSV, TSV, xlsx, SRT, WebVTT or text file.
        out: The file to write. A hidden record beside it tells a later call what to redo.
        overwrite: Replaces people's translations too.
        target: A table's column for the translations, by its name or its number from 1.
        batch_size: How many texts are searched at once.
        workers: How many batches are. The default is one for each core.
        **options: Those of `generate`, and `source`, `format` and the others of `read_pairs`.

    Returns:
        The numbers `translated` and `kept`, and the places of the entries that have `failed` and
        of people's translations that are `stale`. A warning names each.
    """
    targets = () if target is None else (target,)
    given = {name: options.pop(name) for name in READING_OPTIONS if name in options}
    reading = Reading(targets=targets, **given)
    for name in options:
        check_choice("An option", name, OPTIONS)
    if (options.get("n_best") or 1) > 1:
        raise InputError("A file holds one translation of each source. Leave --n-best out.")
    out = output_file("--out", out, filter(is_path, (model, options.get("glossary"))))
    file = Snapshot.of(path)
    job = Job(reading, out, overwrite, in_place=out.exists() and out.samefile(path))
    format, record = format_of(file, job), Record(out)

    generator = open_generator(model, workers)
    direction = Direction(generator.manifest, dict.fromkeys(OPTIONS) | options)
    job = direction.with_languages(job, file)
    job = dataclasses.replace(job, copies_numbers=generator.manifest.defaults.task == "translate")
    search = _Search(generator, record, batch_size, options.get("protect") is not False)

    earlier, stray = _earlier(out), None
    if record.header.format != format:  # a run that took it for something else may have left one
        stray = earlier if earlier and record.header.wrote(earlier.content) else None
        record.header, record.rows = Header(format), []
    for attempt in itertools.count():  # someone may save one of the files meanwhile
        with hushed() if attempt else nullcontext():
            document = read_document(format, file, job)
            plan = Plan(document, file, None if earlier == stray else earlier, record)
            search.run(plan, direction.options(file.name, plan.document, job))
        report, notices = search.fill(plan)
        content = plan.document.content()
        header, rows = plan.record(content)
        loses_work = plan.loses_work(content)
        if (now := (file.again(), _earlier(out))) == (file, earlier):
            break
        file, earlier = now

    if loses_work:
        notices.append(f"Not all that was in {out} has a place now. It is kept as {_backup(out)}.")
    if earlier is None or earlier.content != content:
        with atomic_path(out) as draft:
            draft.write_bytes(content)
    record.save(header, rows)
    for notice in notices:
        notify(notice)
    return report


def _earlier(out: Path) -> Snapshot | None:
    return Snapshot.of(out) if out.exists() and out.stat().st_size else None


def _backup(out: Path) -> Path:
    """Under a name that no program takes for a further locale."""
    names = (out.with_name(f"{out.name}.~{number}~") for number in itertools.count(1))
    backup = next(each for each in names if not each.exists())
    with atomic_path(backup) as draft:
        shutil.copy2(out, draft)
    return backup


class _Search:
    """Keeps its outputs in the record as it goes."""

    def __init__(
        self, generator: Generator, record: Record, batch_size: int, protect: bool
    ) -> None:
        self._generator, self._record = generator, record
        self._batch_size, self._protect = batch_size, protect
        self._segments: dict[str, list[str | Segment]] = {}
        self._faults: dict[str, str] = {}
        self._notices = LineNotices()

    def run(self, plan: Plan, options: dict[str, Any]) -> None:
        """Finds the outputs that the plan needs, and that are not known yet."""
        shaping = {name: each for name, each in sorted(options.items()) if name != "max_memory"}
        self._author = digest(repr(self._generator.manifest.provenance), repr(shaping))
        places, known = self._places(plan), self._record.outputs
        texts = [x for x in places if x not in self._faults and self._key(x) not in known]
        if done := len(places) - len(texts):
            notify(
                f"Going on with a stopped job, which had done {done:,} of {len(places):,} texts."
            )
        with tqdm(total=len(texts), unit="line", leave=False, disable=None, delay=1) as bar:
            for window in self._windows(sorted(texts, key=len)):
                self._search({text: places[text] for text in window}, options, bar)

    def fill(self, plan: Plan) -> tuple[Report, list[str]]:
        translated, kept, failed, notices = 0, 0, [], []
        self._notices.report()
        for entry, slots in list(plan.tasks(self._author)):
            if not slots:
                kept += 1
                continue
            try:
                if entry.fault:
                    raise Untranslatable(entry.fault)
                outputs = {i: self._translated(entry.sources[i]) for i in slots}
                plan.succeed(entry, outputs, self._author)
                translated += 1
            except Untranslatable as error:
                plan.withdraw(entry)
                failed.append(entry.place)
                notices.append(f"{entry.place} is not translated. {error}")
        stale = list(plan.stale())
        notices += (f"{x} has changed since a person translated it. Review that." for x in stale)
        notices += (f"{tally.name} has {tally}." for tally in plan.notices.tallies)
        return Report(translated, kept, failed, stale), notices

    def _places(self, plan: Plan) -> dict[str, Place]:
        """Each segment that is to be translated, and where it first stands."""
        places: dict[str, Place] = {}
        for entry, slots in plan.tasks(self._author):
            for text in (entry.sources[i] for i in slots if not entry.fault):
                if text not in self._segments:
                    self._segments[text] = segments(text, plan.document.spoken)
                for part in self._segments[text]:
                    if isinstance(part, Segment):
                        places.setdefault(part.source, entry.place)
        return places

    def _windows(self, texts: list[str]) -> Iterator[list[str]]:
        """A large one keeps all cores busy, and a small one loses little."""
        done, batches = 0, 2
        while done < len(texts):
            start, size = time.monotonic(), batches * self._batch_size
            yield texts[done : done + size]
            done, is_quick = done + size, time.monotonic() - start < _SAVE_SECONDS
            batches = min(2 * batches, 64) if is_quick else max(batches // 2, 2)

    def _search(self, places: Mapping[str, Place], options: dict[str, Any], bar: tqdm) -> None:
        for has_codes in (False, True):  # those stay, even with --no-protect
            texts = [text for text in places if bool(MARKS.search(text)) == has_codes]
            protects = has_codes and self._generator.manifest.can_protect
            own = options | {"protect": True} if protects else options
            results = self._generator.results(
                texts, batch_size=self._batch_size, progress=bar.update, **own
            )
            outputs = {}
            for text, result in zip(texts, results, strict=True):
                if result.error:  # a cut source would lose text, so `translate` has no such flag
                    self._faults[text] = re.sub(r", or let .* --truncate it", "", result.error)
                elif result.status in FAULTS:
                    self._faults[text] = f"It has {FAULTS[result.status]}."
                else:
                    outputs[self._key(text)] = result.hypotheses[0].text or ""
                    self._notices.add(result, places[text])
            self._record.append(outputs)

    def _key(self, text: str) -> str:
        return digest(self._author, text) + digest(text)  # longer, as a million may be held

    def _translated(self, text: str) -> str:
        return "".join(map(self._output, self._segments[text]))

    def _output(self, part: str | Segment) -> str:
        if isinstance(part, str):
            return part
        if part.source in self._faults:
            raise Untranslatable(self._faults[part.source])
        return part.translation(self._record.outputs[self._key(part.source)], self._protect)
