"""Comparing an exported file with its model, before the file takes its final name."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from keras_seq2seq.errors import ExportError
from keras_seq2seq.runtime.generator import Generator
from keras_seq2seq.runtime.manifest import Manifest
from keras_seq2seq.runtime.options import Status
from keras_seq2seq.runtime.rows import Row, RowMaker
from keras_seq2seq.runtime.sources import TokenSources, VectorSources
from keras_seq2seq.text import sentences
from keras_seq2seq.text.terms import PROTECTED

_PROBE_LENGTHS = (1, 3, 6, 11)
_TOLERANCE = 1e-3  # on scores; float32 kernels differ by about 1e-5
_TIE = 1e-4
_AWKWARD_TEXT = "Ä  1，猫！"


def verify(model: Generator, exported: Generator) -> None:
    """Runs both on made-up sources: at the file's own defaults, then with options given."""
    manifest = exported.manifest
    sources = probe_inputs(manifest)
    _compare_outputs(
        model.run(sources | manifest.option_inputs(manifest.defaults)), exported.run(sources)
    )
    others = {"beam_size": 1, "n_best": 1, "max_length": 5}
    others |= {"repetition_penalty": 2} if manifest.steerable else {}
    inputs = sources | manifest.option_inputs(manifest.options(others))
    _compare_outputs(model.run(inputs), exported.run(inputs))


def verify_text(model: Generator, manifest: Manifest, served: Mapping[str, np.ndarray]) -> None:
    """Compares the text pipeline in Python with what a SavedModel's own gave for the probes."""
    takes_text = isinstance(manifest.sources, TokenSources)
    sources: list[Any] = probe_texts(manifest) if takes_text else list(_probe_sources(manifest))
    expected = [each.hypotheses[0] for each in model.search(sources, **vars(manifest.defaults))]
    _compare(
        [each.text for each in expected],
        [each.score for each in expected],
        [text.decode("utf-8") for text in served["text"]],
        served["score"].tolist(),
    )


def probe_inputs(manifest: Manifest) -> dict[str, np.ndarray]:
    rows = [Row(source) for source in _probe_sources(manifest)]
    return RowMaker(manifest, manifest.defaults).source_inputs(rows)


def probe_texts(manifest: Manifest) -> list[str]:
    """Each is one row of the search, so that a sample is the same in Python and in the graph."""
    tokenizer = manifest.text_tokenizer()
    texts = [_AWKWARD_TEXT, *(tokenizer.decode(ids, "source") for ids in _probe_sources(manifest))]
    texts = [sentences.split(re.sub(PROTECTED, "", text))[0][0] for text in texts]
    return ["", *(t for t in texts if len(tokenizer.encode(t)) <= manifest.max_source_length)]


def _probe_sources(manifest: Manifest) -> list[np.ndarray]:
    random = np.random.default_rng(0)
    sources = manifest.sources
    lengths = [min(length, manifest.max_source_length) for length in _PROBE_LENGTHS]
    if isinstance(sources, VectorSources):
        return [
            random.normal(size=(length, sources.features)).astype("float32") for length in lengths
        ]
    choices = np.setdiff1d(np.arange(sources.vocab_size), [sources.pad_id])
    return [random.choice(choices, length) for length in lengths]


def _compare(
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
    _compare(
        rows(expected), expected["scores"][:, 0].tolist(), rows(got), got["scores"][:, 0].tolist()
    )
