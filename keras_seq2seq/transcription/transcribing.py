"""`ks.transcribe`: finding recordings, checking where their transcripts go, and writing them."""

import json
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TextIO

import numpy as np
from tqdm import tqdm

from keras_seq2seq.atomic import PathLike, atomic_path, local_path, output_file
from keras_seq2seq.audio import SAMPLE_RATE, is_audio_name, is_one_recording, read_audio
from keras_seq2seq.errors import InputError, explaining_missing, notify
from keras_seq2seq.runtime.generator import Generator
from keras_seq2seq.runtime.jobs import BATCH_SIZE
from keras_seq2seq.runtime.loading import open_generator
from keras_seq2seq.runtime.notices import FAULTS
from keras_seq2seq.runtime.options import Status
from keras_seq2seq.runtime.results import Result, Segment
from keras_seq2seq.runtime.sources import AudioSources
from keras_seq2seq.transcription.subtitles import one_line, srt, vtt

NAME = "{name}"  # in `out`, it asks for a file for each recording
SUFFIXES = (".txt", ".srt", ".vtt", ".json", ".jsonl")
# Short recordings are searched together, until they are this long or this many.
_GROUP_SECONDS, _GROUP_FILES = 600, 256


@dataclass(frozen=True)
class Transcript:
    """What a recording says. With an `error` it is empty."""

    file: str
    text: str
    language: str | None
    seconds: float
    segments: tuple[Segment, ...]
    status: Status
    error: str | None

    @classmethod
    def of(cls, file: str, seconds: float, result: Result) -> "Transcript":
        text = (result.hypotheses[0].text or "").strip()
        found = result.segments, result.status, result.error
        return cls(file, text, result.language, round(seconds, 3), *found)

    def record(self) -> dict[str, Any]:
        return asdict(self) | {"segments": [each._asdict() for each in self.segments]}


class _Recording(NamedTuple):
    source: Any
    file: str  # what messages call it
    name: str  # what stands for NAME
    in_folder: bool = False


def transcribe(
    model: Any,
    audio: Any,
    out: PathLike | TextIO | None = None,
    *,
    batch_size: int = BATCH_SIZE,
    workers: int | None = None,
    **options: Any,
) -> list[Transcript]:
    """Writes down what is said in recordings, as the command `transcribe` does.

    A file that cannot be read gets a warning and an `error`, and the others go on.

    >>> import keras_seq2seq as ks
    >>> import numpy as np
    >>> silence = np.zeros(16_000, "float32")
    >>> (found,) = ks.transcribe("openai/whisper-tiny", silence, "silence.vtt")
    >>> found.text, found.seconds
    ('', 1.0)

    Args:
        model: A speech model, or a path that `load` takes.
        audio: An audio file, a video, a folder of those, an array of 16 kHz samples or
            (samples, rate); or a list.
        out: A .txt, .srt, .vtt, .json or .jsonl file. With "{name}" in it, each recording gets
            a file of its own. An open file gets a line for each recording, as soon as it is done.
        batch_size: The most windows that are searched at once.
        workers: How many batches are searched at once. By default the work decides.
        **options: Search options, such as `source_language` and `beam_size`.
            `target_language="en"` translates.

    Returns:
        For each recording its `file`, `text`, `language`, length in `seconds`, `status`, `error`,
        and `segments`, each of which has a `start`, an `end` and a `text`.
    """
    are_several = isinstance(audio, list | tuple | Iterator) and not is_one_recording(audio)
    recordings = list(_recordings(audio if are_several else [audio]))
    outputs = _Outputs(out, recordings, model)
    if any(isinstance(each.source, Path) for each in recordings):
        with explaining_missing("Reading audio"):  # before the seconds that a model takes to load
            import av  # noqa: F401
    generator = open_generator(model, workers, speech=True)
    generator.manifest.options(options)
    transcripts = []
    bar_format = "{l_bar}{bar}| {elapsed}<{remaining}"
    with tqdm(total=len(recordings), bar_format=bar_format, leave=False, disable=None) as bar:

        def advance(share: float) -> None:
            bar.update(min(share, bar.total - bar.n))

        found = _transcripts(generator, recordings, advance, batch_size=batch_size, **options)
        for recording, transcript in zip(recordings, found, strict=True):
            transcripts.append(transcript)
            with bar.external_write_mode():
                _report(transcript)
                outputs.add(recording, transcript)
    outputs.finish(transcripts)
    return transcripts


def _recordings(given: Iterable[Any]) -> Iterator[_Recording]:
    for index, each in enumerate(given):
        if not isinstance(each, str | os.PathLike):
            yield _Recording(each, f"audio[{index}]", str(index))
        elif not (path := local_path(each)).is_dir():
            yield _Recording(path, str(each), path.stem)
        elif inside := _folder_files(path):
            for file in inside:
                yield _Recording(path / file, str(path / file), str(file.with_suffix("")), True)
        else:
            raise InputError(f"The folder {each} holds no audio files or videos.")


def _folder_files(folder: Path) -> list[Path]:
    inside = (
        x.relative_to(folder) for x in folder.rglob("*") if is_audio_name(x) and not x.is_dir()
    )
    return sorted(x for x in inside if not any(part.startswith(".") for part in x.parts))


def _transcripts(
    generator: Generator,
    recordings: Sequence[_Recording],
    progress: Callable[[float], None],
    **options: Any,
) -> Iterator[Transcript]:
    group: list[tuple[str, Any]] = []  # a file's name with its samples, or with its error
    held = 0
    for recording in recordings:
        group.append((recording.file, _samples(recording)))
        held += np.size(group[-1][1])
        is_full = held >= _GROUP_SECONDS * SAMPLE_RATE or len(group) >= _GROUP_FILES
        if is_full or recording is recordings[-1]:
            yield from _searched(generator, group, progress, **options)
            group, held = [], 0


def _samples(recording: _Recording) -> np.ndarray | Result:
    source = recording.source
    is_file = isinstance(source, Path) or hasattr(source, "read")
    try:
        return read_audio(source) if is_file else AudioSources().samples(source)
    except (ValueError, TypeError) as error:
        return Result.failed(str(error) if is_file else f"{recording.file}: {error}")


def _searched(
    generator: Generator,
    group: Sequence[tuple[str, Any]],
    progress: Callable[[float], None],
    **options: Any,
) -> Iterator[Transcript]:
    readable = [samples for _, samples in group if not isinstance(samples, Result)]
    results = iter(generator.results(readable, progress=progress, **options))
    progress(len(group) - len(readable))
    for file, samples in group:
        if isinstance(samples, Result):
            yield Transcript.of(file, 0, samples)
        elif (result := next(results)).error:
            yield Transcript.of(file, 0, Result.failed(f"{file}: {result.error}"))
        else:
            yield Transcript.of(file, samples.size / SAMPLE_RATE, result)


def _report(transcript: Transcript) -> None:
    report = partial(notify, stacklevel=4)
    if transcript.error:
        report(transcript.error)
    elif transcript.status in FAULTS:
        report(f"{transcript.file} has {FAULTS[transcript.status]}.")
    elif not transcript.text:
        report(f"No speech was found in {transcript.file}.")


class _Outputs:
    """Checks every file before the work. A recording that fails replaces none."""

    def __init__(self, out: Any, recordings: Sequence[_Recording], model: Any) -> None:
        if not recordings:
            raise InputError("Give at least one recording.")
        self._stream = out if hasattr(out, "write") else None
        self._named = any(each.in_folder for each in recordings)  # or their order would be a guess
        self._own: dict[str, Path] = {}  # by a recording's name
        self._shared: Path | None = None
        if out is None or self._stream:
            return
        out, suffix = os.fspath(out), Path(out).suffix.lower()
        if suffix not in SUFFIXES:
            raise InputError(
                f"--out must end in one of {', '.join(SUFFIXES)}; got {out}. For a file for each "
                f"recording, give such as --out 'transcripts/{NAME}.txt'."
            )
        paths = [model, *(each.source for each in recordings)]
        inputs = {os.path.realpath(x): x for x in paths if isinstance(x, str | os.PathLike)}

        def checked(name: str) -> Path:
            return output_file("--out", name, [inputs.get(os.path.realpath(name))], [suffix])

        if NAME in out or (len(recordings) == 1 and not self._named):
            _check_distinct(recordings, out)
            self._own = {x.name: checked(out.replace(NAME, x.name)) for x in recordings}
        elif suffix in (".srt", ".vtt"):
            pattern = Path(out).with_stem(NAME)
            raise InputError(f"Subtitles need a file for each recording. Give --out '{pattern}'.")
        else:
            self._shared = checked(out)

    def add(self, recording: _Recording, transcript: Transcript) -> None:
        if self._stream:
            print(self._line(transcript), file=self._stream, flush=True)
        elif (path := self._own.get(recording.name)) and not transcript.error:
            _write(path, _content(transcript, path.suffix.lower()))

    def finish(self, transcripts: Sequence[Transcript]) -> None:
        if self._shared is None or all(each.error for each in transcripts):
            return
        suffix = self._shared.suffix.lower()
        if suffix == ".json":
            content = _json([each.record() for each in transcripts])
        elif suffix == ".jsonl":
            content = "".join(_content(each, suffix) for each in transcripts)
        else:
            content = "".join(f"{self._line(each)}\n" for each in transcripts)
        _write(self._shared, content)

    def _line(self, transcript: Transcript) -> str:
        return f"{one_line(transcript.file)}\t" * self._named + one_line(transcript.text)


def _check_distinct(recordings: Iterable[_Recording], out: str) -> None:
    first: dict[str, _Recording] = {}
    for each in recordings:
        if (other := first.setdefault(each.name.casefold(), each)) is not each:  # as on macOS
            raise InputError(
                f"{other.file} and {each.file} would both go to {out.replace(NAME, each.name)}. "
                "Rename one, or transcribe them apart."
            )


def _content(transcript: Transcript, suffix: str) -> str:
    if suffix == ".txt":
        return "".join(f"{one_line(each.text)}\n" for each in transcript.segments)
    if suffix == ".json":
        return _json(transcript.record())
    if suffix == ".jsonl":
        return json.dumps(transcript.record(), ensure_ascii=False) + "\n"
    return (srt if suffix == ".srt" else vtt)(transcript.segments)


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, indent=2) + "\n"


def _write(path: Path, content: str) -> None:
    with atomic_path(path) as draft:
        draft.write_text(content, encoding="utf-8", errors="backslashreplace")  # for files' names
