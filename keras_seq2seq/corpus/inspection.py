"""Figures about a corpus. Of each pair, only hashes and lengths are kept."""

import os
from array import array
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from typing import Any

import numpy as np

from keras_seq2seq.audio import audio_seconds
from keras_seq2seq.corpus.corpus import Corpus
from keras_seq2seq.corpus.reading import Skipped, Tally
from keras_seq2seq.errors import InputError

_PERCENTILES = {"min": 0, "median": 50, "p90": 90, "p99": 99, "max": 100}
_LENGTHS = ("source_characters", "target_characters", "source_words", "target_words")
_RATIO = 3  # how many times longer or shorter than usual a target must be to stand out
_SLACK = 5  # characters added to both sides, since short texts vary more
_CHARACTERS_A_SECOND = 15  # of speech


class _Measures:
    def __init__(self, corpus: Corpus) -> None:
        hashes, lengths = array("q"), array("I")
        for source, target in corpus:
            source = source if isinstance(source, str) else os.path.realpath(source)
            hashes.extend((hash(source), hash((source, target)), source == target))
            lengths.extend((len(source), len(target), len(source.split()), len(target.split())))
        self.sources, self.pairs, self.copies = np.asarray(hashes).reshape(-1, 3).T
        self.lengths = dict(zip(_LENGTHS, np.asarray(lengths).reshape(-1, 4).T, strict=True))


def _seconds(corpus: Corpus, unreadable: Skipped) -> np.ndarray:
    """Of each clip. One that cannot be read has NaN."""
    seconds, cause = np.full(len(corpus), np.nan), ""
    for i, (clip, _, place) in enumerate(corpus.placed()):
        try:
            seconds[i] = audio_seconds(clip)
        except InputError as error:
            cause = cause or f"a file that cannot be read. The first: {error}".rstrip(".")
            unreadable.add(cause, place)
    return seconds


def inspect_corpus(corpus: Corpus, valid: Corpus | None = None) -> dict[str, Any]:
    """Returns the report of the `inspect` command as JSON values."""
    measures = _Measures(corpus)
    repeated = np.ones(len(corpus), bool)
    repeated[np.unique(measures.pairs, return_index=True)[1]] = False
    sources, targets = (measures.lengths[name] + np.float32(_SLACK) for name in _LENGTHS[:2])
    lengths: dict[str, Any] = {name: _percentiles(x) for name, x in measures.lengths.items()}
    speech: dict[str, Any] = {}
    if corpus.is_speech:
        seconds = _seconds(corpus, unreadable := Skipped())
        sources = seconds * _CHARACTERS_A_SECOND + _SLACK
        speech = {"seconds": round(np.nansum(seconds), 1), "unreadable": _described(unreadable)}
        lengths = {"source_seconds": _percentiles(seconds.round(1))} | {
            name: each for name, each in lengths.items() if name.startswith("target")
        }
    ratios = targets / sources / np.median(_known(targets / sources))
    report = {
        "pairs": len(corpus),
        "files": [{"name": part.name, "pairs": part.count} for part in corpus.parts],
        "first": dict(zip(("source", "target"), map(str, corpus[0]), strict=True)),
        "skipped": _described(corpus.skipped),
        "distinct_sources": len(np.unique(measures.sources)),
        "lengths": lengths,
        **speech,
    }
    report |= _located(
        corpus,
        duplicates={"the text of an earlier pair": repeated},
        copies={"the same text on both sides": measures.copies != 0},
        suspicious_ratios={
            "a target far too long for its source": ratios > _RATIO,
            "a target far too short for its source": ratios < 1 / _RATIO,
        },
    )
    if valid is not None:
        other = _Measures(valid)
        report["valid"] = {"pairs": len(valid), "skipped": _described(valid.skipped)} | _located(
            valid,
            shared_pairs={"both texts of a training pair": np.isin(other.pairs, measures.pairs)},
            shared_sources={"a training pair's source": np.isin(other.sources, measures.sources)},
        )
    return report


def report_lines(report: dict[str, Any]) -> Iterator[str]:
    """That report, for a person."""
    yield _count("pairs", report["pairs"])
    yield from (f"  {each['pairs']:,} in {each['name']}" for each in report["files"])
    yield from _findings("skipped", report["skipped"])
    if "seconds" in report:
        yield f"{'minutes of audio':26}{report['seconds'] / 60:>12,.1f}"
        yield from _findings("unreadable", report["unreadable"])
    yield _count("distinct sources", report["distinct_sources"])
    yield from _findings("duplicate pairs", report["duplicates"])
    yield from _findings("target equals source", report["copies"])
    yield from _findings("suspicious length ratios", report["suspicious_ratios"])

    yield ""
    yield f"{'lengths':20}" + "".join(f"{name:>9}" for name in _PERCENTILES)
    for name, lengths in report["lengths"].items():
        yield f"{name.replace('_', ' '):20}" + "".join(f"{n:>9,}" for n in lengths.values())

    if "valid" in report:
        yield ""
        yield _count("validation pairs", report["valid"]["pairs"])
        yield from _findings("also in training", report["valid"]["shared_pairs"])
        yield from _findings("source in training", report["valid"]["shared_sources"])
    yield ""
    yield f"first source  {report['first']['source']!r:.200}"
    yield f"first target  {report['first']['target']!r:.200}"


def _count(label: str, count: int) -> str:
    return f"{label:26}{count:>12,}"


def _findings(label: str, findings: dict[str, Any]) -> Iterator[str]:
    yield _count(label, findings["count"])
    yield from (f"  {each['name']}: {Tally(**each)}" for each in findings["causes"])


def _known(values: np.ndarray) -> np.ndarray:
    known = values[~np.isnan(values)]
    return known if len(known) else np.ones(1)


def _percentiles(values: np.ndarray) -> dict[str, float]:
    found = np.percentile(_known(values), list(_PERCENTILES.values()), method="inverted_cdf")
    return dict(zip(_PERCENTILES, found.tolist(), strict=True))


def _located(corpus: Corpus, **findings: Mapping[str, np.ndarray]) -> dict[str, Any]:
    """Turns masks over the pairs into counts by file with line numbers, in one more pass."""
    tallies = {name: Skipped() for name in findings}
    masks = [(name, *each) for name, causes in findings.items() for each in causes.items()]
    marked = np.logical_or.reduce([mask for _, _, mask in masks])
    if marked.any():
        for i, (_, _, place) in enumerate(corpus.placed()):
            if marked[i]:
                for name, cause, mask in masks:
                    if mask[i]:
                        tallies[name].add(cause, place)
    return {name: _described(each) for name, each in tallies.items()}


def _described(places: Skipped) -> dict[str, Any]:
    return {"count": len(places), "causes": [asdict(tally) for tally in places.tallies]}
