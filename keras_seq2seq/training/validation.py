"""Holding pairs out for validation, and scoring a model on them by what it generates."""

import hashlib
import heapq
import math
import os
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from keras_seq2seq.backend.current import backend
from keras_seq2seq.corpus.pairs import Place
from keras_seq2seq.data.batches import Batches, BatchOptions
from keras_seq2seq.data.dataset import Epochs
from keras_seq2seq.data.encoded import EncodedPairs, LengthLimits, PlacedPairs
from keras_seq2seq.errors import InputError, notify
from keras_seq2seq.evaluation.metrics import measure
from keras_seq2seq.evaluation.scores import SCORES
from keras_seq2seq.models.greedy import BATCH_SIZE, greedy_outputs, memory_for
from keras_seq2seq.models.interface import manifest_of
from keras_seq2seq.models.seq2seq import Seq2Seq
from keras_seq2seq.runtime.generator import SourceError
from keras_seq2seq.runtime.options import MAX_MEMORY
from keras_seq2seq.text.speech import SpeechTokens
from keras_seq2seq.text.tokenizer import sides_of
from keras_seq2seq.training.divergence import NOT_FINITE, Diverged

_MOST_SOURCES = 1000
_FEWEST_SOURCES = 10  # a smaller split would choose among epochs at random
_SHARE = 0.04
_NOT_FINITE = (SourceError, FloatingPointError)
_MOST_CHARACTERS = 100_000_000  # of a split whose size was not asked for
MOST_REFERENCES = 16  # bounds the memory and the cost of scoring
_FILE_START = 2**16  # bytes, by which and by its size a clip is known wherever it lies

Placed = tuple[Any, Any, Place]
Example = tuple[Any, np.ndarray, list[str]]  # a source as given and as prepared, and its references


@dataclass(frozen=True)
class Survey:
    fingerprint: str
    held_out: dict[int, list[Placed]]  # by the key of their source
    left_out: int  # further pairs of those sources

    def held_out_pairs(self) -> list[Placed]:
        return [pair for pairs in self.held_out.values() for pair in pairs]

    def rest(self, pairs: PlacedPairs) -> Iterator[Placed]:
        return (pair for pair in pairs if not self.held_out or _key(pair[0]) not in self.held_out)


def survey(pairs: PlacedPairs, hold_out: int | None) -> Survey:
    """Holds out that many distinct sources, or a number that suits the corpus.

    They are those with the lowest hashes, so all translations of a source go the same way.
    """
    wanted = _MOST_SOURCES if hold_out is None else hold_out
    # Enough further keys to tell how many distinct sources a small corpus has.
    room = round(wanted / _SHARE) if hold_out is None else wanted + 1
    characters = _MOST_CHARACTERS if hold_out is None else math.inf  # that are still free
    digest, keys, counts = hashlib.sha256(), set[int](), Counter[int]()
    lowest: dict[int, list[Placed]] = {}
    heap: list[int] = []  # its keys negated, so that the highest is first
    ceiling = math.inf  # a key that was dropped has lost pairs, so it never comes back
    for pair in pairs:
        for side in map(_as_bytes, pair[:2]):
            digest.update(len(side).to_bytes(8) + side)
        if not wanted:
            continue
        key = _key(pair[0])
        if len(keys) < room:
            keys.add(key)
        if key >= ceiling:
            continue
        if key not in lowest:
            heapq.heappush(heap, -key)
        counts[key] += 1
        if counts[key] <= MOST_REFERENCES:
            lowest.setdefault(key, []).append(pair)
            characters -= _characters(pair)
        while len(lowest) > wanted or (characters < 0 and len(lowest) > 1):
            ceiling = dropped = -heapq.heappop(heap)
            characters += sum(map(_characters, lowest.pop(dropped)))
    distinct = len(keys)
    if hold_out is None:
        wanted = int(_SHARE * distinct) if _SHARE * distinct >= _FEWEST_SOURCES else 0
    elif 0 < distinct <= hold_out:
        raise InputError(
            f"Holding out {hold_out:,} sources would leave none of the {distinct:,} to train on."
        )
    held_out = {key: lowest[key] for key in sorted(lowest)[:wanted]}
    left_out = sum(counts[key] - len(kept) for key, kept in held_out.items())
    return Survey(digest.hexdigest(), held_out, left_out)


def _characters(pair: Placed) -> int:
    return sum(len(side) for side in pair[:2] if isinstance(side, str))


def _key(source: Any) -> int:
    """Sources that differ only in letter case or spacing count as one."""
    if isinstance(source, str):
        source = " ".join(source.casefold().split())
    return int.from_bytes(hashlib.blake2b(_as_bytes(source), digest_size=8).digest())


def _as_bytes(side: Any) -> bytes:
    if isinstance(side, str):
        return side.encode("utf-8", "surrogatepass")
    if isinstance(side, os.PathLike):
        with suppress(OSError), Path(side).open("rb") as file:
            return file.read(_FILE_START) + file.seek(0, os.SEEK_END).to_bytes(8)
        return os.fsencode(side)  # it is named when the pairs are encoded
    return np.asarray(side).tobytes()


class Validation:
    def __init__(
        self,
        model: Seq2Seq,
        pairs: Sequence[Placed],
        limits: LengthLimits,
        batch_tokens: int,
        monitor: str,
    ) -> None:
        assert model.tokenizer is not None
        self._model, self._tokenizer = model, model.tokenizer
        encoded = EncodedPairs(pairs, self._tokenizer, limits, manifest_of(model).sources)
        usual = ("wer", "cer") if encoded.has_clips else ("bleu", "chrf")
        self._logged = [x for x in SCORES if x in usual or f"val_{x}" == monitor]
        self._batches = batches = Batches(encoded, BatchOptions(batch_tokens, 2, shuffle=False))
        self._dataset = Epochs(batches, lambda: 0).dataset()
        self._first_batches = Epochs(batches, lambda: 0).dataset(min(2, batches.steps_per_epoch))

        examples = _clips(encoded) if encoded.has_clips else _examples(pairs, encoded)
        self.sources, self._ids, self._references = zip(*examples, strict=True)
        self._outputs: list[str] = []
        self._mean = backend.mean_over_workers(model)
        self.seconds = 0.0  # that `logs` took last, or is expected to take
        if unfit := sum(gib > MAX_MEMORY for gib in memory_for(model, self._ids)):
            notify(
                f"{unfit:,} validation sources are too long to search in {MAX_MEMORY} GiB. The "
                "scores count their outputs as empty."
            )

    def logs(self) -> dict[str, float]:
        """The mean of all workers' results. It searches greedily, to save time."""
        began = time.monotonic()
        logs = self._evaluate(self._dataset)
        try:
            self._outputs = greedy_outputs(self._model, self._ids)
        except _NOT_FINITE as error:  # the weights are finite, but so large that the scores are not
            raise Diverged(NOT_FINITE) from error
        lowercase = sides_of(self._tokenizer).target.lowercase
        metrics = [SCORES[name].metric for name in self._logged]
        speech = SpeechTokens.of(self._tokenizer)
        language = "en" if speech.translates else speech.language
        found = measure(metrics, self._outputs, self._references, lowercase, language)
        logs |= {name: found[name].score() for name in self._logged}
        self.seconds = time.monotonic() - began
        means = self._mean([float(value) for value in logs.values()])
        return {f"val_{name}": mean for name, mean in zip(logs, means, strict=True)}

    def estimate_seconds(self) -> None:
        """Sets `seconds` from a part of the work. It resets the model's metrics."""
        mean_length = np.mean([len(ids) for ids in self._ids])
        typical = sorted(self._ids, key=lambda ids: abs(len(ids) - mean_length))
        typical, batches = typical[: min(BATCH_SIZE, len(typical) // 4 + 1)], self._first_batches

        tracing = _seconds(self._evaluate, batches)  # another shape may repeat it
        loss = _seconds(self._evaluate, batches)
        with suppress(*_NOT_FINITE):  # the training will say what is wrong with the weights
            greedy_outputs(self._model, typical[:1])  # traces
            search = _seconds(greedy_outputs, self._model, typical)
            self.seconds = (
                tracing
                + loss * len(self._dataset) / len(batches)
                + search * len(self._ids) / len(typical)
            )

    def samples(self, count: int) -> list[str]:
        """Lines that show the first sources, with their latest outputs."""
        rows = zip(self.sources[:count], self._outputs, self._references, strict=False)
        return [
            f"  {label:10}{_excerpt(text)}"
            for source, output, references in rows
            for label, text in (("source", source), ("output", output), ("target", references[0]))
            if isinstance(text, str)
        ]

    def _evaluate(self, dataset: Any) -> dict[str, float]:
        """Only a compiler needs few shapes, and in those a third of the positions are padding."""
        self._batches.few_shapes = bool(self._model.jit_compile)
        return self._model.evaluate(dataset, verbose=0, return_dict=True)


def _examples(pairs: Sequence[Placed], encoded: EncodedPairs) -> list[Example]:
    """A source that occurs several times is one example with several references."""
    tokenizer, limits = encoded.tokenizer, encoded.limits
    examples: dict[bytes, Example] = {}
    for source, target, _ in pairs:
        ids = encoded.sources.prepare(source, tokenizer)
        if len(ids) <= limits.max_source_length or limits.too_long == "truncate":
            ids = sides_of(tokenizer).source.shorten(ids, limits.max_source_length)
            examples.setdefault(ids.tobytes(), (source, ids, []))[2].append(target)
    return list(examples.values())


def _clips(encoded: EncodedPairs) -> list[Example]:
    """Their samples stay on disk."""
    texts = (encoded.tokenizer.decode(encoded[i][1]) for i in range(len(encoded.lengths)))
    return [(None, clip, [x.strip()]) for clip, x in zip(encoded.clips(), texts, strict=True)]


def _seconds(work: Callable[..., object], *arguments: Any) -> float:
    began = time.monotonic()
    work(*arguments)
    return time.monotonic() - began


def _excerpt(text: str, most: int = 200) -> str:
    line = "".join(c if c.isprintable() else " " for c in text[:most])
    return line + "…" * (len(text) > most)
