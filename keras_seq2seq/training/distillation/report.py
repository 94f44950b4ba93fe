"""The table that ends a distillation: both models' sizes, speeds and scores."""

import json
import math
import statistics
import time
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from keras_seq2seq.atomic import atomic_path
from keras_seq2seq.corpus.pairs import Corpus, file_names
from keras_seq2seq.corpus.parts import is_path
from keras_seq2seq.errors import Notice
from keras_seq2seq.evaluation.scores import SCORES
from keras_seq2seq.runtime.generator import Generator
from keras_seq2seq.runtime.loading import open_generator
from keras_seq2seq.runtime.options import Task
from keras_seq2seq.training.status import Status

REPORT_FILE = "comparison.json"

_IN_BATCHES, _ONE_BY_ONE = 512, 32  # sources to time
_SCORES = {Task.TRANSLATE: ("bleu", "chrf"), Task.SUMMARIZE: ("rouge1", "rougeL")}
_OTHER_SCORES = ("exact_match", "chrf")
_AGREEMENT = "the teacher's held-out outputs"
_FIGURES = {
    "parameters": ("parameters", ",d"),
    "megabytes": ("file, MB", ",.1f"),
    "sources_a_second": ("sources a second, in batches", ",.1f"),
    "milliseconds_alone": ("milliseconds for one source", ",.1f"),
}


class Entry(NamedTuple):
    model: Any  # or the path of an export
    options: Mapping[str, Any]


def compare(
    teacher: Entry,
    student: Entry,
    held_out: Sequence[tuple[str, str]],
    tests: Sequence[Corpus],
    sources: Sequence[str],
    folder: Path,
    status: Status,
) -> None:
    """Says the table, and writes its figures. `held_out` has the teacher's outputs as targets."""
    sets: dict[str, Any] = {}
    for number, pairs in enumerate(tests, start=1):
        name = " ".join(file_names(pairs)[:2])
        sets[name if name and name not in sets else f"{name} set {number}".strip()] = pairs
    timed = sources[:: math.ceil(len(sources) / _IN_BATCHES)]
    status.begin("Timing and scoring the teacher")
    found = {"teacher": _measure(teacher, sets, timed)}
    status.begin("Timing and scoring the student")
    found["student"] = _measure(student, ({_AGREEMENT: held_out} if held_out else {}) | sets, timed)
    with atomic_path(folder / REPORT_FILE) as draft:
        draft.write_text(json.dumps(found, indent=2) + "\n", encoding="utf-8")
    status.say("\n".join(["", *_table(found["teacher"], found["student"]), ""]))
    advice = "" if tests else " To see its score on any other text, give --test."
    status.say(f"A student knows only text like its sources.{advice}")


def _measure(entry: Entry, sets: Mapping[str, Any], timed: Sequence[str]) -> dict[str, Any]:
    model, options = entry
    generator = open_generator(model, 1)
    _seconds(generator, timed[:1], options)  # it may trace
    few = timed[:: math.ceil(len(timed) / _ONE_BY_ONE)]
    alone = statistics.median(_seconds(generator, [source], options) for source in few)
    generator = open_generator(model, None)
    _seconds(generator, timed[: len(timed) // 4 + 1], options)  # it starts its workers
    manifest, file = generator.manifest, Path(model) if is_path(model) else None
    found = {
        "runs_as": file.name if file else type(model).__name__,
        "parameters": manifest.sizes and manifest.sizes["parameters"],
        "megabytes": file.stat().st_size / 1e6 if file and file.is_file() else None,
        "beam_size": manifest.options(options).beam_size,
        "sources_a_second": len(timed) / _seconds(generator, timed, options),
        "milliseconds_alone": 1000 * alone,
    }
    names = _SCORES.get(Task(manifest.options(options).task), _OTHER_SCORES)
    from keras_seq2seq.evaluation.functions import evaluate  # not in the small install

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", Notice)  # of single outputs, which `evaluate` would list
        scores = {
            name: evaluate(generator, pairs, metrics=names, truncate=True, **options)
            for name, pairs in sets.items()
        }
    return found | {"scores": {name: {x: each[x] for x in names} for name, each in scores.items()}}


def _seconds(generator: Generator, sources: Sequence[str], options: Mapping[str, Any]) -> float:
    began = time.perf_counter()
    generator.results(sources, **options)
    return time.perf_counter() - began


def _table(teacher: Mapping[str, Any], student: Mapping[str, Any]) -> list[str]:
    def row(label: str, values: Sequence[Any], spec: str = "") -> tuple[str, ...]:
        return label, *("" if value is None else format(value, spec) for value in values)

    both = teacher, student
    rows = [row("", ["teacher", "student"]), row("runs as", [each["runs_as"] for each in both])]
    rows.append(row("beam", [each["beam_size"] for each in both]))
    rows += [row(label, [x[key] for x in both], spec) for key, (label, spec) in _FIGURES.items()]
    for name, scores in student["scores"].items():
        for score in scores:
            values = [each["scores"].get(name, {}).get(score) for each in both]
            rows.append(row(f"{SCORES[score].label} on {name}", values, ".1f"))
    first, second, third = (max(map(len, column)) for column in zip(*rows, strict=True))
    return [f"{a:{first}}  {b:>{second}}  {c:>{third}}" for a, b, c in rows if b or c]
