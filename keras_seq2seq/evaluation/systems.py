"""Systems on a test set. A system is a model, or its outputs in a file or a list."""

from collections.abc import Collection, Iterator, Mapping, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple
from unicodedata import is_normalized

import numpy as np
from tqdm import tqdm

from keras_seq2seq.audio import audio_seconds, is_audio_name
from keras_seq2seq.corpus.clips import Samples, sample_rows
from keras_seq2seq.corpus.files import DataFile
from keras_seq2seq.corpus.formats import format_of
from keras_seq2seq.corpus.formats.po import OBSOLETE
from keras_seq2seq.corpus.pairs import READING_OPTIONS, Corpus, Place, Skipped, as_corpus
from keras_seq2seq.corpus.parts import file_part, is_path
from keras_seq2seq.corpus.reading import Reading
from keras_seq2seq.errors import InputError, check_choice, notify
from keras_seq2seq.evaluation.metrics import Measurements, corpus_scores, measure
from keras_seq2seq.evaluation.scores import SCORES
from keras_seq2seq.runtime.generator import Generating, SourceError
from keras_seq2seq.runtime.hub import is_on_hub, may_name_checkpoint
from keras_seq2seq.runtime.loading import is_model, open_generator
from keras_seq2seq.runtime.metadata import is_litert
from keras_seq2seq.runtime.notices import LineNotices
from keras_seq2seq.runtime.options import OPTIONS
from keras_seq2seq.text.tokenizer import sides_of

_ALWAYS = ("bleu", "chrf", "exact_match")
_FOR_SPEECH = ("wer", "cer")
_OPTIONS = (*OPTIONS, "truncate", "batch_size", "workers", *READING_OPTIONS)
_ONNX_START = b"\x08"  # the tag of its first field. No text starts with a backspace.

_Line = tuple[str, Place]
_Layout = Sequence[str | None]  # each line's source, or None for a row that gives no pair


class Example(NamedTuple):
    source: Any  # a text, or the Path or the Samples of a recording
    references: list[str]
    place: Place  # where the source first stands


@dataclass(frozen=True)
class System:
    name: str
    outputs: Sequence[str]
    measurements: Measurements

    def summary(self) -> dict[str, Any]:
        return corpus_scores(self.measurements) | {"sources": len(self.outputs)}

    def merits(self, name: str) -> np.ndarray:
        """Each output's own score, with the sign that makes more better."""
        scores = [self.measurements[name].score([i]) for i in range(len(self.outputs))]
        return SCORES[name].sign * np.array(scores)

    def worst(self, name: str) -> list[int]:
        """The indices of the outputs that equal no reference, the worst first."""
        is_speech = "exact_match" not in self.measurements
        right = self.merits("wer") == 0 if is_speech else self.merits("exact_match")
        return [i for i in np.argsort(self.merits(name), kind="stable").tolist() if not right[i]]


def evaluate_systems(
    given: Mapping[str, Any], data: Any, scores: Sequence[str], options: Mapping[str, Any]
) -> tuple[list[Example], list[System], str | None]:
    """`given` has models and outputs, each under the name that it gets if it is no path.

    The last of the results is the score that decides, unless that is left to BLEU and chrF.
    """
    for option in options:
        check_choice("An option", option, _OPTIONS)
    names = {key: str(each) if is_path(each) else key for key, each in given.items()}
    ready = [key for key, each in given.items() if _holds_outputs(each)]
    if isinstance(data, Iterator):
        data = list(data)
    if isinstance(data, list | tuple):
        data = sample_rows(data) or data
    pairs = as_corpus(data, **{k: v for k, v in options.items() if k in READING_OPTIONS})
    by_source: dict[str, Example] = {}
    for source, target, place in pairs.placed():
        by_source.setdefault(source, Example(source, [], place)).references.append(target)
    examples = list(by_source.values())
    language = options.get("target_language")
    usual: Sequence[str] = _ALWAYS
    if pairs.is_speech and "word_error_rate" in scores:
        notify("For speech, the word error rate is under the name wer.")
        scores = ["wer" if each == "word_error_rate" else each for each in scores]
    if pairs.is_speech and not language:  # which would ask for translations
        usual, language, scores = _FOR_SPEECH, options.get("source_language"), scores or ["wer"]

    # These go first, so that a mistake in one does not show only after a long search.
    outputs = {key: _read_outputs(given[key], names[key], pairs) for key in ready}
    search, lower = {k: v for k, v in options.items() if k not in READING_OPTIONS}, []
    for key in given:
        if key not in ready:
            outputs[key], lowercase = _generate(given[key], names[key], examples, **search)
            lower += [names[key]] * lowercase
    if 0 < len(lower) < len(given):
        notify(f"{lower[0]} works in lower case, so both are scored in lower case.")
    metrics = dict.fromkeys(SCORES[name].metric for name in [*usual, *scores])
    references = [each.references for each in examples]
    systems = [
        System(
            name, outputs[key], measure(metrics, outputs[key], references, bool(lower), language)
        )
        for key, name in names.items()
    ]
    return examples, systems, next(iter(scores), None)


def _generate(
    model: Any, name: str, examples: Sequence[Example], workers: int | None = None, **options: Any
) -> tuple[list[str], bool]:
    """The outputs, and whether the model works in lower case."""
    sources = [each.source for each in examples]
    generator = open_generator(model, workers, speech=None)
    if (is_speech := generator.manifest.transcribes) == isinstance(sources[0], str):
        needs = "a table of audio files and transcripts" if is_speech else "pairs of texts"
        raise InputError(f"{name} needs {needs}, but the first source is {str(sources[0])!r:.80}.")
    if is_speech:
        _check_clips(examples)
        sources = [each.recording if isinstance(each, Samples) else each for each in sources]
    with tqdm(desc=name, total=len(sources), unit_scale=True, leave=False, disable=None) as bar:
        try:
            results = generator.search(sources, progress=bar.update, **options)
        except SourceError as error:
            raise InputError(f"{examples[error.index].place}: {error.cause}") from None
    notices = LineNotices()
    for result, example in zip(results, examples, strict=True):
        notices.add(result, example.place)
    notices.report()
    lowercase = sides_of(generator.manifest.text_tokenizer()).target.lowercase
    return [result.hypotheses[0].text or "" for result in results], lowercase


def _check_clips(examples: Sequence[Example]) -> None:
    """Before a long search. To leave one out would change the test."""
    for each in examples:
        try:
            if isinstance(each.source, Path):
                audio_seconds(each.source)
        except InputError as error:
            raise InputError(f"{each.place}: {error}") from None


def _holds_outputs(given: Any) -> bool:
    """As against a model."""
    if not is_path(given):
        if isinstance(given, Generating):
            return False
        is_list = isinstance(given, Collection) and not isinstance(given, Mapping | Set)
        if is_list and all(isinstance(each, str) for each in given):
            return True
        raise InputError(f"Expected a model, a path or a list of outputs; got {given!r:.80}.")
    path = Path(given)
    if not (is_on_hub(given) or may_name_checkpoint(given) or path.exists() or "://" in str(given)):
        raise InputError(f"There is no model at {path}, nor a file of outputs.")
    if path.is_file() and not (is_model(path) or is_litert(path)):
        with path.open("rb") as file:
            return file.read(1) != _ONNX_START
    return path.is_fifo()


def _read_outputs(given: Any, name: str, pairs: Corpus) -> list[str]:
    """One output for each distinct source of `pairs`, in their order."""
    numbered = _read_file(name) if is_path(given) else list(enumerate(given, start=1))
    if (
        isinstance(pairs[0][0], Path)
        and is_path(given)
        and (named := _named_outputs(name, numbered))
    ):
        return _by_clip(name, named, pairs)
    lines = [(text, Place(name, "line", number)) for number, text in numbered]
    outputs: dict[str, str] = {}
    odd = Skipped()
    composed = all(is_normalized("NFC", reference) for _, reference in pairs)
    for source, (text, place) in zip(_layout(name, lines, pairs), lines, strict=False):
        if source is None:
            continue
        if source not in outputs and not text.strip():
            odd.add("an empty output", place)
        if composed and not is_normalized("NFC", text):
            odd.add("characters that are not in NFC as the references are, so cannot match", place)
        if outputs.setdefault(source, text) != text:
            odd.add("another output for a repeated source, of which only the first counts", place)
    for tally in odd.tallies:
        notify(f"{name}: {tally}.")
    return list(outputs.values())


def _named_outputs(path: str, numbered: Sequence[tuple[int, str]]) -> list[tuple[str, str]]:
    """Each with its recording, if the file says which that is, as those of `transcribe` may."""
    with suppress(InputError):
        if format_of(DataFile(path), Reading()) == "jsonl":
            files = _read_file(path, "file")
            return [(file, text) for (_, file), (_, text) in zip(files, numbered, strict=True)]
    cut = [text.partition("\t") for _, text in numbered if text.strip()]
    return [(x, text) for x, _, text in cut] if all(is_audio_name(x) for x, *_ in cut) else []


def _by_clip(name: str, named: Sequence[tuple[str, str]], pairs: Corpus) -> list[str]:
    """By the path, or by a file's name where the outputs were made in another place."""
    by_path = {Path(file).resolve(): text for file, text in named}
    by_name: dict[str, list[str]] = {}
    for file, text in named:
        by_name.setdefault(Path(file).name, []).append(text)
    outputs = []
    for clip in dict.fromkeys(source for source, _ in pairs):
        found = [by_path[real]] if (real := clip.resolve()) in by_path else by_name.get(clip.name)
        if not found or found[1:]:
            raise InputError(
                f"{name} has {'several outputs' if found else 'no output'} for {clip}."
            )
        outputs += found
    return outputs


def _read_file(path: str, key: str = "text") -> list[tuple[int, str]]:
    file = DataFile(path)
    format = format_of(file, Reading()) or "text"
    if format not in ("text", "jsonl"):
        raise InputError(
            f"{path} stands where a model should, but is a {format} file. Outputs go in a .txt "
            "file, one on each line, or in a .jsonl file as `generate --jsonl` writes it."
        )
    reading = Reading(source=key if format == "jsonl" else None, sources_only=True)
    try:
        rows = list(file_part(format, file, reading).rows())
    except InputError as error:
        raise InputError(
            f"{error} Flags for reading apply to DATA alone. A file of outputs is in UTF-8, with "
            "one on each line, or under the key 'text' in JSON Lines."
        ) from None
    for number, cells in rows:
        if isinstance(cells, str):
            raise InputError(f"{path}, line {number}: there is no output in a row with {cells}.")
    return [(number, cells[0]) for number, cells in rows]


def _layout(name: str, lines: Sequence[_Line], pairs: Corpus) -> _Layout:
    """`generate` writes a line for every row. Other tools may leave out the skipped or repeated."""
    rows = [x[0] if _gives_pair(x) else None for x, _ in pairs.rows() if x != OBSOLETE]
    with_pairs = [source for source in rows if source is not None]
    layouts: dict[str, _Layout] = {
        "rows": rows,
        "rows with a pair": with_pairs,
        "distinct sources": list(dict.fromkeys(with_pairs)),
    }
    for unit, layout in layouts.items():
        unanswered, spare = layout[len(lines) :], lines[len(layout) :]
        if not any(unanswered) and not any(text.strip() for text, _ in spare):
            if layout is not rows:
                notify(
                    f"{name} has fewer lines than the data has rows ({len(rows):,}), so they are "
                    f"taken as the outputs for its {len(layout):,} {unit}."
                )
            return layout
    counts = {len(layout): unit for unit, layout in reversed(layouts.items())}
    needed = ", or ".join(f"{count:,} {counts[count]}" for count in reversed(counts))
    raise InputError(
        f"{name} has {len(lines):,} lines, but needs one for each of the data's {needed}."
    )


def _gives_pair(cells: Sequence[Any] | str) -> bool:
    has_source = not isinstance(cells, str) and bool(str(cells[0]).strip())
    return has_source and any(map(str.strip, cells[1:]))
