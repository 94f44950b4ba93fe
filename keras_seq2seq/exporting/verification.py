"""Comparing an exported file with its model, before the file takes its final name."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from keras_seq2seq.errors import ExportError
from keras_seq2seq.runtime.generator import Generator
from keras_seq2seq.runtime.manifest import Manifest
from keras_seq2seq.runtime.options import Status
from keras_seq2seq.runtime.sources import VectorSources

_PROBE_LENGTHS = (1, 3, 6, 11)
_TOLERANCE = 1e-3  # on scores; float32 kernels differ by about 1e-5
_TIE = 1e-4


def verify(model: Generator, exported: Generator) -> None:
    """Runs both on made-up sources: at the file's own defaults, then with options given."""
    manifest = exported.manifest
    sources = probe_sources(manifest)
    inputs = exported.graph_inputs(sources, manifest.defaults)
    required = {name: inputs[name] for name in manifest.sources.inputs}
    _compare_outputs(model.run(inputs), exported.run(required))

    greedy = manifest.options({"beam_size": 1, "n_best": 1, "max_length": 5})
    inputs = exported.graph_inputs(sources[1:], greedy)
    _compare_outputs(model.run(inputs), exported.run(inputs))


def probe_sources(manifest: Manifest) -> list[np.ndarray]:
    random = np.random.default_rng(0)
    sources = manifest.sources
    lengths = [min(length, manifest.max_source_length) for length in _PROBE_LENGTHS]
    if isinstance(sources, VectorSources):
        return [
            random.normal(size=(length, sources.features)).astype("float32") for length in lengths
        ]
    choices = np.setdiff1d(np.arange(sources.vocab_size), [sources.pad_id])
    return [random.choice(choices, length) for length in lengths]


def compare(
    expected: Sequence[Any],
    expected_scores: Sequence[float],
    got: Sequence[Any],
    scores: Sequence[float],
) -> None:
    """One output may differ, if its score ties with the model's. More is no coincidence."""
    ties_allowed = 1
    for want, want_score, have, score in zip(expected, expected_scores, got, scores, strict=True):
        tolerance = _TOLERANCE if want == have else _TIE
        ties_allowed -= want != have
        if ties_allowed < 0 or not np.isclose(score, want_score, rtol=tolerance, atol=tolerance):
            raise ExportError(
                f"The exported file gives {have!r} (score {score:.5f}) where the model gives "
                f"{want!r} (score {want_score:.5f}), so it was not kept."
            )


def _compare_outputs(expected: Mapping[str, np.ndarray], got: Mapping[str, np.ndarray]) -> None:
    def rows(outputs: Mapping[str, np.ndarray]) -> list[tuple[list[int], int]]:
        best = zip(
            outputs["output_ids"][:, 0],
            outputs["output_lengths"][:, 0],
            outputs["status"],
            strict=True,
        )
        return [(ids[:length].tolist(), int(status)) for ids, length, status in best]

    if (expected["status"] == Status.INVALID_INPUT).any():
        raise ExportError("The model gives no finite scores. Did training diverge?")
    compare(
        rows(expected), expected["scores"][:, 0].tolist(), rows(got), got["scores"][:, 0].tolist()
    )
