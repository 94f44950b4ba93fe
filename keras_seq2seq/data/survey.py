"""One pass over a corpus that fingerprints it and draws a validation split."""

import hashlib
import heapq
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from keras_seq2seq.corpus.pairs import Place
from keras_seq2seq.data.encoded import PlacedPairs
from keras_seq2seq.errors import InputError

_MOST_SOURCES = 1000
_FEWEST_SOURCES = 10  # a smaller split would choose among epochs at random
_SHARE = 0.04
MOST_REFERENCES = 16  # bounds the memory and the cost of scoring

Placed = tuple[Any, Any, Place]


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
    digest = hashlib.sha256()
    heap: list[int] = []  # negated, so that the highest key is first
    lowest: dict[int, list[Placed]] = {}
    surplus: Counter[int] = Counter()
    for pair in pairs:
        for side in map(_as_bytes, pair[:2]):
            digest.update(len(side).to_bytes(8) + side)
        if not wanted:
            continue
        key = _key(pair[0])
        if len(lowest.get(key, ())) == MOST_REFERENCES:
            surplus[key] += 1
        elif key in lowest:
            lowest[key].append(pair)
        elif len(heap) < room or key < -heap[0]:
            lowest[key] = [pair]
            heapq.heappush(heap, -key)
            if len(heap) > room:
                del lowest[-heapq.heappop(heap)]
    if hold_out is None:
        wanted = int(_SHARE * len(lowest)) if _SHARE * len(lowest) >= _FEWEST_SOURCES else 0
    elif 0 < len(lowest) <= hold_out:
        raise InputError(
            f"Holding out {hold_out:,} sources would leave none of the {len(lowest):,} to train on."
        )
    held_out = {key: lowest[key] for key in sorted(lowest)[:wanted]}
    return Survey(digest.hexdigest(), held_out, sum(surplus[key] for key in held_out))


def _key(source: Any) -> int:
    """Sources that differ only in letter case or spacing count as one."""
    if isinstance(source, str):
        source = " ".join(source.casefold().split())
    return int.from_bytes(hashlib.blake2b(_as_bytes(source), digest_size=8).digest())


def _as_bytes(side: Any) -> bytes:
    if isinstance(side, str):
        return side.encode("utf-8", "surrogatepass")
    return np.asarray(side).tobytes()
