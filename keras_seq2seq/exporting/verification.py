"""Comparing an exported file with its model, before the file takes its final name."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from keras_seq2seq.errors import ExportError, InputError
from keras_seq2seq.models.generators import traced_generator
from keras_seq2seq.models.interface import network_of
from keras_seq2seq.models.seq2seq import Seq2Seq
from keras_seq2seq.runtime.framing import with_framing
from keras_seq2seq.runtime.generators.base import Generator
from keras_seq2seq.runtime.manifest import Manifest
from keras_seq2seq.runtime.options import GREEDY, MAX_MEMORY, SearchOptions, Status
from keras_seq2seq.runtime.results import Result
from keras_seq2seq.runtime.rows import Row, RowMaker
from keras_seq2seq.runtime.sources import TokenSources, VectorSources, pad
from keras_seq2seq.text.languages import Languages
from keras_seq2seq.text.tokenizer import sides_of

Serve = Callable[..., Mapping[str, Any]]  # from optional inputs to the probes' text and score

_PROBE_LENGTHS = (1, 3, 6, 11)
_PROBE_OUTPUT_LENGTH = 16
_TOLERANCE = 1e-3  # on scores; float32 kernels differ by about 1e-5
_TIE = 1e-4
_INT8_TOLERANCE = 0.5  # on the mean error in a log-probability; t5-small's is about 0.2
_AWKWARD_TEXTS = ("Ä  1，猫！", " Go {a}. <b>1½</b>\n", "GO ON")


class _Best(NamedTuple):
    """Each probe's best output, and its score."""

    outputs: list[Any]
    scores: list[float]


@contextmanager
def exact_products() -> Iterator[None]:
    """Newer GPUs multiply in TF32 by default, which moves t5-small's scores by up to 7e-3."""
    rounds = tf.config.experimental.tensor_float_32_execution_enabled()
    tf.config.experimental.enable_tensor_float_32_execution(False)
    try:
        yield
    finally:
        tf.config.experimental.enable_tensor_float_32_execution(rounds)


def verify(model: Generator, exported: Generator) -> None:
    """Runs both on made-up sources: at the file's own defaults, then with options given."""
    manifest = exported.manifest
    sources = probe_inputs(manifest)
    given = sources | _probe_option_inputs(manifest)
    _compare_outputs(model.run(_default_options(manifest) | given), exported.run(given))
    others = {**GREEDY, "max_length": 5, "max_memory": MAX_MEMORY, **_any_language(manifest)}
    others |= {"repetition_penalty": 2} if manifest.autoregressive else {}
    inputs = sources | manifest.option_inputs(manifest.options(others))
    _compare_outputs(model.run(inputs), exported.run(inputs))


def verify_scores(model: Seq2Seq, exported: Generator) -> None:
    """For a file that rounds. It may choose other tokens, but must score them as the model does."""
    given = probe_inputs(exported.manifest) | _probe_option_inputs(exported.manifest)
    _check_finite(exported.run(given))
    errors = _token_errors if exported.manifest.autoregressive else _path_errors
    _check_rounding(errors(model, exported))


def verify_fixed(model: Generator, exported: Generator, serve: Serve | None, rounds: bool) -> None:
    """For a file whose options are fixed. One that takes text has a way to `serve` it."""
    manifest = exported.manifest
    if serve:
        texts = probe_texts(manifest)
        want = _best_texts(model.search(texts, **vars(manifest.defaults)))
        have = _served_texts(serve([text.encode() for text in texts]))
    else:
        sources = probe_inputs(manifest)
        expected = model.run(_default_options(manifest) | sources)
        _check_finite(expected)
        want, have = _best_ids(expected), _best_ids(exported.run(sources))
    if rounds:
        _check_rounding(np.subtract(have.scores, want.scores))
    else:
        _compare(want, have)


def verify_text(model: Generator, manifest: Manifest, serve: Serve) -> None:
    """Compares the text pipeline in Python with what an export's own gives for the probes."""
    takes_text = isinstance(manifest.sources, TokenSources)
    sources: list[Any] = probe_texts(manifest) if takes_text else list(_probe_sources(manifest))
    options = vars(manifest.defaults) | _probe_options(manifest)
    served = serve(**_probe_option_inputs(manifest))
    _compare(_best_texts(model.search(sources, **options)), _served_texts(served))


def _probe_options(manifest: Manifest) -> dict[str, Any]:
    """Cuts outputs that would be long. They take a large model minutes, and show nothing more."""
    defaults = manifest.defaults
    longest = defaults.max_length or defaults.min_length + manifest.length_rule.margin
    is_long = manifest.autoregressive and longest > 2 * _PROBE_OUTPUT_LENGTH
    return _any_language(manifest) | ({"max_length": _PROBE_OUTPUT_LENGTH} if is_long else {})


def _any_language(manifest: Manifest) -> dict[str, Any]:
    if not manifest.needs_language:
        return {}
    return {"target_language": Languages.of(manifest.text_tokenizer()).codes[0]}


def _probe_option_inputs(manifest: Manifest) -> dict[str, np.ndarray]:
    """The others are left to the file's own defaults."""
    options = _probe_options(manifest)
    inputs = manifest.option_inputs(manifest.options(options))
    return {name: inputs[name] for name in options}


def _probe_maker(manifest: Manifest) -> RowMaker:
    return RowMaker(manifest, manifest.options(_any_language(manifest)))


def probe_inputs(manifest: Manifest) -> dict[str, np.ndarray]:
    rows = [Row(source) for source in _probe_sources(manifest)]
    return _probe_maker(manifest).source_inputs(rows)


def probe_texts(manifest: Manifest) -> list[str]:
    tokenizer = manifest.text_tokenizer()
    texts = [
        *_AWKWARD_TEXTS,
        *(tokenizer.decode(ids, "source") for ids in _probe_sources(manifest)),
    ]
    texts = [text.replace("\0", "") for text in texts]  # an ONNX file pads with that
    maker = _probe_maker(manifest)
    return ["", *(text for text in texts if _is_served(maker, text))]


def _is_served(maker: RowMaker, source: Any) -> bool:
    try:
        return bool(maker.rows(source, None, (), 0))
    except InputError:
        return False


def _probe_sources(manifest: Manifest) -> list[np.ndarray]:
    """Those that the defaults let it search in one batch. If there are none, that is an error."""
    maker, sources = _probe_maker(manifest), _random_sources(manifest)
    try:
        maker.rows(sources[0], None, (), 0)
    except InputError as error:
        raise InputError(f"With these options the file could serve nothing. {error}") from None
    sources = [source for source in sources if _is_served(maker, source)]
    batch = next(maker.batches([Row(source) for source in sources], len(sources)))
    return [sources[i] for i in batch]


def _random_sources(manifest: Manifest) -> list[np.ndarray]:
    random = np.random.default_rng(0)
    sources = manifest.sources
    lengths = [min(length, manifest.max_source_length) for length in _PROBE_LENGTHS]
    if isinstance(sources, VectorSources):
        return [
            random.normal(size=(length, sources.features)).astype("float32") for length in lengths
        ]
    choices = np.setdiff1d(np.arange(sources.vocab_size), [sources.pad_id])
    # With their language's tag, the file adds none, and reads what the model is given.
    tag = np.array(_probe_frames(manifest)[0] if manifest.needs_language else (), int)
    return [np.r_[tag, random.choice(choices, length)] for length in lengths]


def _probe_frames(manifest: Manifest) -> list[tuple[int, ...]]:
    """The ids that start each source, and each output."""
    if manifest.tokenizer is None:
        return [(), ()]
    framed = with_framing(manifest.tokenizer, _any_language(manifest))
    return [side.prefix_ids for side in sides_of(framed).both]


def _token_errors(model: Seq2Seq, exported: Generator) -> list[float]:
    """One pass forces the model along the file's outputs, so no search need be traced."""
    manifest, network = exported.manifest, network_of(model)
    sources = _probe_sources(manifest)
    options = vars(SearchOptions(max_length=_PROBE_OUTPUT_LENGTH, max_memory=MAX_MEMORY))
    results = exported.search(sources, **options | _any_language(manifest))
    found = [result.hypotheses[0] for result in results]
    lead = _probe_frames(manifest)[1]
    rows = [[*lead, *each.ids, manifest.eos_id] for each in found]
    target = pad(rows, (len(rows), max(map(len, rows))), manifest.pad_id, np.int32)
    target = target[:, : len(lead) + manifest.max_target_length]
    source = [tf.constant(each) for each in probe_inputs(manifest).values()]
    with network.generating():
        log_probs = tf.nn.log_softmax(network.logits(source, tf.constant(target)))
    forced = tf.gather(log_probs, target, batch_dims=2).numpy()[:, len(lead) :]
    return [
        have - want
        for each, row in zip(found, forced, strict=True)
        for have, want in zip(each.token_scores, row, strict=False)
    ]


def _path_errors(model: Seq2Seq, exported: Generator) -> list[float]:
    """A parallel decoder cannot be forced. Its best path's score is compared, for each position."""
    sources = _probe_sources(exported.manifest)
    options = {"max_memory": MAX_MEMORY, **_any_language(exported.manifest)}
    both = exported, traced_generator(model, tokenizer=exported.tokenizer)
    have, want = (
        np.array([r.hypotheses[0].score * (len(r.hypotheses[0].ids) + 1) for r in results])
        for results in (each.search(sources, **options) for each in both)
    )
    return list((have - want) / list(map(len, sources)))


def _default_options(manifest: Manifest) -> dict[str, np.ndarray]:
    return manifest.option_inputs(manifest.defaults)


def _check_finite(outputs: Mapping[str, np.ndarray]) -> None:
    if (outputs["status"] == Status.INVALID_INPUT).any():
        raise ExportError("The model gives no finite scores. Did training diverge?")


def _check_rounding(errors: Any) -> None:
    if not (error := np.abs(errors).mean()) <= _INT8_TOLERANCE:
        raise ExportError(
            f"In 8 bits the model's log-probabilities change by {error:.2f} on average, and "
            f"{_INT8_TOLERANCE} is allowed, so the file was not kept. Export without quantizing."
        )


def _compare(expected: _Best, got: _Best) -> None:
    """One output may differ, if its score ties with the model's. More is no coincidence."""
    ties_allowed = 1
    for want, want_score, have, score in zip(*expected, *got, strict=True):
        tolerance = _TOLERANCE if want == have else _TIE
        ties_allowed -= want != have
        if ties_allowed < 0 or not np.isclose(score, want_score, rtol=tolerance, atol=tolerance):
            raise ExportError(
                f"The exported file gives {have!r} (score {score:.5f}) where the model gives "
                f"{want!r} (score {want_score:.5f}), so it was not kept."
            )


def _compare_outputs(expected: Mapping[str, np.ndarray], got: Mapping[str, np.ndarray]) -> None:
    _check_finite(expected)
    _compare(_best_ids(expected), _best_ids(got))


def _best_ids(outputs: Mapping[str, np.ndarray]) -> _Best:
    ids, lengths, scores = (outputs[x][:, 0] for x in ("output_ids", "output_lengths", "scores"))
    rows = zip(ids, lengths, outputs["status"], strict=True)
    return _Best([(row[:n].tolist(), int(status)) for row, n, status in rows], scores.tolist())


def _best_texts(results: Sequence[Result]) -> _Best:
    best = [each.hypotheses[0] for each in results]
    return _Best([(each.text or "").rstrip("\0") for each in best], [each.score for each in best])


def _served_texts(served: Mapping[str, Any]) -> _Best:
    texts = [text.decode("utf-8").rstrip("\0") for text in served["text"]]
    return _Best(texts, served["score"].tolist())
