"""The teacher's output for each source. An interrupted job loses a thousand of them at most."""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from tqdm import tqdm

from keras_seq2seq.atomic import atomic_path
from keras_seq2seq.corpus.pairs import Place, Skipped
from keras_seq2seq.errors import InputError, notify
from keras_seq2seq.runtime.generator import Generator
from keras_seq2seq.runtime.options import Status as Outcome
from keras_seq2seq.runtime.results import Result
from keras_seq2seq.training.status import Status

TARGETS_FILE = "targets.jsonl"
LEFT_OUT_FILE = "left-out.jsonl"
UNFINISHED_FILE = "unfinished-targets.jsonl"
FILES = (TARGETS_FILE, LEFT_OUT_FILE, UNFINISHED_FILE)

_CHUNK = 1024  # sources; enough for batches of like lengths
_FAULTS = {
    Outcome.HIT_LENGTH_LIMIT: "an output that hit the length limit",
    Outcome.MISSING_SPAN: "an output that lacks a variable, a tag or a term",
    Outcome.CHANGED_NUMBER: "an output with a changed number",
    Outcome.SHORTENED: "an output that is far too short",
    Outcome.REPETITIVE: "an output that repeats itself",
}


def write_targets(
    teacher: Generator,
    sources: Mapping[str, Place],
    folder: Path,
    status: Status,
    options: Mapping[str, Any],
) -> None:
    """Writes the pairs to learn from, and apart from them those that would teach a fault."""
    path = folder / UNFINISHED_FILE
    done = _keep_whole_rows(path, sources)
    rest = islice(sources, done, None)
    resumed = f", after the {done:,} that are done" if done else ""
    status.begin(f"Generating {len(sources) - done:,} targets with the teacher{resumed}")
    bar = tqdm(total=len(sources), initial=done, unit_scale=True, leave=False, disable=None)
    searched: float = done

    def progress(count: float) -> None:
        nonlocal searched
        searched += count
        bar.update(count)
        status.doing = f"{searched:,.0f} of {len(sources):,} targets" if bar.disable else None

    with bar, path.open("a", encoding="utf-8") as file:
        while chunk := list(islice(rest, _CHUNK)):
            results = teacher.results(chunk, progress=progress, first_index=done, **options)
            if not done and all(each.error for each in results):
                path.unlink()  # so the run may begin again with other options
                raise InputError(f"{sources[chunk[0]]}: {results[0].error}")
            file.writelines(map(_line, chunk, results))
            file.flush()
            done += len(chunk)
    _sort_out(path, sources)


def _line(source: str, result: Result) -> str:
    row = {"source": source, "target": result.hypotheses[0].text or ""}
    if result.error:
        row |= {"fault": "a source that the teacher refuses", "error": result.error}
    elif result.status in _FAULTS:
        row["fault"] = _FAULTS[result.status]
    elif result.lost_text:
        row["fault"] = "characters that the teacher cannot read"
    elif not row["target"].strip():
        row["fault"] = "an empty output"
    return json.dumps(row, ensure_ascii=False) + "\n"


def _lines(path: Path) -> Iterator[bytes]:
    with suppress(FileNotFoundError), path.open("rb") as file:
        yield from file


def _keep_whole_rows(path: Path, sources: Mapping[str, Place]) -> int:
    """Cuts off what a killed process left half written, and counts the rows before that."""
    rows = size = 0
    with suppress(ValueError, KeyError, TypeError):
        for line, source in zip(_lines(path), sources, strict=False):
            if not line.endswith(b"\n") or json.loads(line)["source"] != source:
                break
            rows, size = rows + 1, size + len(line)
    with path.open("ab") as file:
        file.truncate(size)
    return rows


def _sort_out(path: Path, sources: Mapping[str, Place]) -> None:
    skipped, kept, left_out = Skipped(), 0, path.with_name(LEFT_OUT_FILE)
    with atomic_path(path.with_name(TARGETS_FILE)) as good, good.open("wb") as pairs:
        with atomic_path(left_out) as bad, bad.open("wb") as others:
            for line, place in zip(_lines(path), sources.values(), strict=True):
                if fault := json.loads(line).get("fault"):
                    skipped.add(fault, place)
                (others if fault else pairs).write(line)
                kept += not fault
        for tally in skipped.tallies:
            notify(f"{tally.name}: left out {tally}. See {left_out}.")
        if not kept:
            raise InputError(f"The teacher has no sound output for any source. See {left_out}.")
    path.unlink()
