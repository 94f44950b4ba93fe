"""Grouping pairs by length into a few batch shapes. XLA compiles once for each shape."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

_CANDIDATE_CUTS = 128
_WORTH_A_SHAPE = 0.05  # the share of all padded positions that one more shape must save


@dataclass(frozen=True)
class Bucket:
    members: np.ndarray  # indices of pairs
    source_length: int
    target_length: int
    rows: int  # in each batch
    batches: int  # in an epoch


def plan_buckets(lengths: np.ndarray, batch_tokens: int, max_shapes: int) -> list[Bucket]:
    """Takes [pairs, 2] lengths. A batch's longer side has at most `batch_tokens` positions."""
    # Each side is measured against its own mean, for summaries are far shorter than their sources.
    order = np.argsort((lengths / lengths.mean(axis=0)).max(axis=1), kind="stable")
    buckets = []
    for start, stop in pairwise(_cheapest_cuts(lengths[order], max_shapes)):
        members = order[start:stop]
        source_length, target_length = lengths[members].max(axis=0).tolist()
        most_rows = max(1, batch_tokens // max(source_length, target_length))
        multiple = 8 if most_rows >= 32 else 1  # divides among devices, and suits tensor cores
        batches = -(-len(members) // (most_rows - most_rows % multiple))
        rows = -(-len(members) // (batches * multiple)) * multiple
        buckets.append(Bucket(members, source_length, target_length, rows, batches))
    return buckets


def _cheapest_cuts(lengths: np.ndarray, max_shapes: int) -> list[int]:
    """Cuts sorted pairs into runs with the fewest padded positions, by dynamic programming."""
    count = len(lengths)
    # Candidates crowd towards the end, where a few long pairs can set the size of many.
    even = np.linspace(0, count, _CANDIDATE_CUTS)
    cuts = np.unique(np.r_[even, count - np.geomspace(1, count, _CANDIDATE_CUTS // 4)].round())
    cuts = cuts.astype(int)
    longest = np.maximum.reduceat(lengths, cuts[:-1])
    cost = np.full((len(cuts), len(cuts)), np.inf)  # of one run from cut i to cut j
    for i in range(len(cuts) - 1):
        widths = np.maximum.accumulate(longest[i:]).sum(axis=1)
        cost[i, i + 1 :] = widths * (cuts[i + 1 :] - cuts[i])

    best, paths = cost[0], [[0, j] for j in range(len(cuts))]
    for _ in range(max_shapes - 1):
        totals = best[:, None] + cost
        if not totals[:, -1].min() < (1 - _WORTH_A_SHAPE) * best[-1]:
            break
        best = totals.min(axis=0)
        paths = [[*paths[i], j] for j, i in enumerate(totals.argmin(axis=0))]
    return cuts[paths[-1]].tolist()
