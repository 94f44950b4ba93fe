"""The pass round a speech model's graph: recordings become windows, and transcripts are joined."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from keras_seq2seq.errors import InputError, check_positive
from keras_seq2seq.runtime.jobs import BATCH_SIZE, Progress
from keras_seq2seq.runtime.manifest import Manifest
from keras_seq2seq.runtime.options import MAX_ROW_WORK, MEMORY_ROUNDING, SearchOptions, Status
from keras_seq2seq.runtime.results import STATUSES, Hypothesis, Result, Segment
from keras_seq2seq.runtime.sources import from_byte_rows
from keras_seq2seq.runtime.sources.audio import POSITION_SAMPLES, POSITIONS_A_SECOND
from keras_seq2seq.runtime.windows import batch_windows, windows_of
from keras_seq2seq.text.characters import compiled
from keras_seq2seq.text.speech import SpeechTokens
from keras_seq2seq.text.tokenizer import sides_of

SETTLED = 0.5  # the first window that gives a language this probability gives it to the recording
RUNS_ON = "[\u3001-\u9fff\uf900-\ufaff\uff00-\uffef]"  # no space comes before Chinese or Japanese
_HELD = 10 * 60 * POSITIONS_A_SECOND * POSITION_SAMPLES  # samples: no further file is read

_NO_OUTPUT = "No output gets a finite score. Did training diverge?"


class Engine(Protocol):
    manifest: Manifest

    def run(self, inputs: dict[str, np.ndarray]) -> Mapping[str, np.ndarray]: ...

    def workers_for(self, batches: int) -> int: ...

    def in_parallel(self, work: Callable[[Any], Any], batches: Sequence[Any]) -> Iterator[Any]: ...


@dataclass
class _Window:
    samples: np.ndarray
    seconds: float  # before it
    share: float  # of its recording
    hint: int = -1  # the token of its recording's language
    status: Status = Status.FINISHED
    score: float = 0.0
    language: str = ""
    settles: bool = False
    segments: Sequence[Segment] = ()


def transcribe(
    engine: Engine,
    sources: Iterable[Any],
    *,
    batch_size: int = BATCH_SIZE,
    progress: Progress | None = None,
    truncate: bool = False,
    first_index: int = 0,
    **given: Any,
) -> Iterator[Result]:
    """Takes the arguments of `Generating.search`. A bad recording is a failed result.

    A recording is never too long for the model, and its sample does not depend on its index.
    """
    check_positive(batch_size=batch_size or 0)
    for name in ("prefixes", "constraints"):
        if given.pop(name, None) is not None:
            raise InputError(f"A speech model takes no {name}. Leave them out.")
    manifest = engine.manifest
    options = manifest.options(given)
    if options.beam_size * _longest_output(manifest, options) > MAX_ROW_WORK:
        raise InputError(f"beam_size times max_length may be {MAX_ROW_WORK:,} at most.")
    if (needed := _window_memory(manifest, options)) > options.max_memory:
        raise InputError(
            f"With a beam of {options.beam_size}, one window may take {needed + 0.05:.1f} "
            f"GiB, and max_memory is {options.max_memory:g}. Lower beam_size, or raise that."
        )
    report = progress or (lambda _: None)
    for group in _groups(manifest, sources):
        recordings = [each for each in group if isinstance(each, list)]
        _search(engine, options, [x for each in recordings for x in each], batch_size, report)
        doubtful = [x for each in recordings for x in _in_other_languages(manifest, each)]
        _search(engine, options, doubtful, batch_size, lambda _: None)
        for each in group:
            yield _joined(manifest, each) if isinstance(each, list) else each
        group.clear()


def _window_memory(manifest: Manifest, options: SearchOptions) -> float:
    """In GiB, and no less than the graph will reckon."""
    beam = options.n_best if options.sampling else options.beam_size
    sizes = manifest.audio.positions, beam, _longest_output(manifest, options)
    return MEMORY_ROUNDING * manifest.footprint.gib(*sizes, options.sampling)


def _longest_output(manifest: Manifest, options: SearchOptions) -> int:
    usual = manifest.audio.most_tokens(manifest.audio.positions)
    return min(options.max_length or usual, manifest.max_target_length)


def _groups(manifest: Manifest, sources: Iterable[Any]) -> Iterator[list[list[_Window] | Result]]:
    """A few recordings at a time, as their windows. A bad one ends its group."""
    group: list[list[_Window] | Result] = []
    held = 0
    for source in sources:
        try:
            samples = manifest.audio.samples(source)
        except (ValueError, TypeError, OSError) as error:
            group.append(Result.failed(str(error)))
            held = _HELD
        else:
            group.append(_cut(samples, manifest.audio.positions))
            held += len(samples)
            del samples
        if held >= _HELD:
            yield group
            group, held = [], 0
    yield group


def _cut(samples: np.ndarray, window: int) -> list[_Window]:
    bounds = list(windows_of(samples, window))
    return [
        _Window(
            samples[start * POSITION_SAMPLES : end * POSITION_SAMPLES],
            seconds=start / POSITIONS_A_SECOND,
            share=1 / len(bounds),
        )
        for start, end in bounds
    ]


def _search(
    engine: Engine, options: SearchOptions, windows: list[_Window], size: int, progress: Progress
) -> None:
    """Fills in what each window says. Like lengths go together, and the longest first."""
    if not windows:
        return
    manifest = engine.manifest
    room = int(options.max_memory / _window_memory(manifest, options))  # the workers share it
    workers = engine.workers_for(min(len(windows), room))
    size = min(size, batch_windows(manifest.audio.positions), max(room // workers, 1))
    count = min(workers * math.ceil(len(windows) / (size * workers)), len(windows))
    order = np.argsort([-len(each.samples) for each in windows], kind="stable")
    batches = [[windows[i] for i in each] for each in np.array_split(order, count)]

    def searched(batch: list[_Window]) -> float:
        inputs = manifest.audio.graph_batch([each.samples for each in batch])
        inputs |= manifest.option_inputs(options)
        if "language_hints" in inputs:
            inputs["language_hints"] = np.array([each.hint for each in batch], np.int64)
        outputs = engine.run(inputs)
        for row, each in enumerate(batch):
            _read(outputs, row, each)
        return sum(each.share for each in batch)

    for share in engine.in_parallel(searched, batches):
        progress(share)


def _read(outputs: Mapping[str, np.ndarray], row: int, window: _Window) -> None:
    text, ends = outputs["output_text"][row].tobytes(), outputs["segment_ends"][row]
    times = (outputs["segment_times"][row].astype(float) + window.seconds).round(2).tolist()
    window.segments = [
        Segment(times[i][0], times[i][1], text[start:end].decode().strip())
        for i, (start, end) in enumerate(zip([0, *ends], ends[ends > 0], strict=False))
    ]
    window.language = from_byte_rows(outputs["language"])[row].decode()
    window.settles = outputs["language_probability"][row] > SETTLED
    window.status, window.score = Status(outputs["status"][row]), float(outputs["score"][row])


def _in_other_languages(manifest: Manifest, windows: list[_Window]) -> Iterator[_Window]:
    """Those that a search of the whole recording would have told its language, and now are."""
    language = None
    for each in windows:
        if language and each.language not in ("", language):
            each.hint = SpeechTokens.of(manifest.text_tokenizer()).languages[language]
            yield each
        elif each.settles and not language:
            language = each.language


def _joined(manifest: Manifest, windows: list[_Window]) -> Result:
    found = {each.status for each in windows}
    if Status.INVALID_INPUT in found:
        return Result.failed(_NO_OUTPUT)
    segments = tuple(segment for each in windows for segment in each.segments)
    spaced = (x.text if compiled(RUNS_ON).match(x.text) else f" {x.text}" for x in segments)
    text = "".join(spaced).lstrip()
    weights = [sum(len(x.text.encode()) for x in each.segments) for each in windows]
    score = np.dot(weights, [each.score for each in windows]) / max(sum(weights), 1)
    ids = sides_of(manifest.text_tokenizer()).target.encode_bare(text)
    told = max(windows, key=lambda each: (each.settles, bool(each.language)))
    return Result(
        [Hypothesis(text, ids, [], float(score))],
        next((each for each in STATUSES.values() if each in found), Status.FINISHED),
        segments=segments,
        language=told.language or None,
    )
