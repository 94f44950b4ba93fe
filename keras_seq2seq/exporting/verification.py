"""What is checked before an export begins, and before its file takes its final name."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from keras_seq2seq.atomic import PathLike, local_path
from keras_seq2seq.errors import ExportError, InputError
from keras_seq2seq.models.copying import merged
from keras_seq2seq.models.generators import traced_generator
from keras_seq2seq.models.interface import manifest_of, network_of
from keras_seq2seq.models.seq2seq import Seq2Seq
from keras_seq2seq.runtime.generator import Generator
from keras_seq2seq.runtime.jobs import Source
from keras_seq2seq.runtime.manifest import Manifest
from keras_seq2seq.runtime.options import GREEDY, MAX_MEMORY, SearchOptions, Status
from keras_seq2seq.runtime.prompts import with_prompt
from keras_seq2seq.runtime.results import Result
from keras_seq2seq.runtime.rows import Row, RowMaker
from keras_seq2seq.runtime.sources import from_byte_rows, pad
from keras_seq2seq.runtime.sources.audio import POSITIONS_A_SECOND
from keras_seq2seq.text.languages import Languages
from keras_seq2seq.text.tokenizer import Tokenizer, sides_of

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


class Probes:
    """Made-up sources that a file's defaults let it search in one batch.

    Attributes:
        sources, inputs: As they are prepared, and as the graph takes them.
        texts: Others, if the sources can be texts.
        language: A target language, if the file needs one.
        options, option_inputs: That, and a length limit if outputs would be long.
        source_start, output_start: The ids that start each source, and each output.
    """

    def __init__(self, manifest: Manifest) -> None:
        self.manifest, defaults, tokenizer = manifest, manifest.defaults, manifest.tokenizer
        self.language: dict[str, Any] = {}
        self.source_start = self.output_start = tuple[int, ...]()
        if tokenizer:
            if manifest.needs_language:
                self.language = {"target_language": Languages.of(tokenizer).codes[0]}
            sides = sides_of(with_prompt(tokenizer, self.language))
            self.source_start, self.output_start = (side.prefix_ids for side in sides.both)
        self._maker = RowMaker(manifest, manifest.options(self.language))
        self.sources = self._sources()
        self.inputs = manifest.sources.graph_batch(self.sources)
        self.texts = self._texts(manifest.source_tokenizer) if manifest.source_tokenizer else []

        # Long outputs take a large model minutes, and show nothing more.
        longest = defaults.max_length or defaults.min_length + manifest.length_rule.margin
        is_long = manifest.autoregressive and longest > 2 * _PROBE_OUTPUT_LENGTH
        self.options = self.language | ({"max_length": _PROBE_OUTPUT_LENGTH} if is_long else {})
        inputs = manifest.option_inputs(manifest.options(self.options))
        self.option_inputs = {name: inputs[name] for name in self.options}

    def _sources(self) -> list[np.ndarray]:
        manifest, random = self.manifest, np.random.default_rng(0)
        if manifest.transcribes:  # for a server's warm-up
            return [manifest.audio.random(POSITIONS_A_SECOND, random)]
        lengths = (min(length, manifest.max_source_length) for length in _PROBE_LENGTHS)
        sources = [manifest.sources.random(length, random) for length in lengths]
        if manifest.needs_language:  # with its tag, the file reads what the model is given
            sources = [np.r_[np.array(self.source_start, int), each] for each in sources]
        if error := Source.of(self._maker.rows, sources[0]).error:
            raise InputError(f"With these options the file could serve nothing. {error}")
        sources = self._servable(sources)
        return [sources[i] for i in next(self._maker.batches([*map(Row, sources)], len(sources)))]

    def _texts(self, tokenizer: Tokenizer) -> list[str]:
        # An ONNX file pads with zeros.
        spelt = (tokenizer.decode(ids, "source").replace("\0", "") for ids in self.sources)
        return ["", *self._servable([*_AWKWARD_TEXTS, *spelt])]

    def _servable(self, sources: list[Any]) -> list[Any]:
        return [each for each in sources if Source.of(self._maker.rows, each).rows]

    def serve(self, exported: Any, **inputs: Any) -> Mapping[str, Any]:
        """What an ONNX or LiteRT file gives for them by itself."""
        sources = {} if self.texts else self.inputs
        return exported.serve([text.encode() for text in self.texts], **sources, **inputs)


def verify_speech(model: Generator, exported: Generator, rounds: bool = False) -> None:
    """A file that `rounds` may choose other tokens, so it gets few, and only its scores count."""
    manifest, random = exported.manifest, np.random.default_rng(0)
    short, long = (
        manifest.audio.random(n, random) for n in (35, manifest.audio.positions * 6 // 5)
    )
    # Without the checks, even what is no speech gets an output.
    unchecked = {"repair": False, "max_length": 3 if rounds else _PROBE_OUTPUT_LENGTH}
    runs = [([short, long], {})] if manifest.frozen else [([short], {}), ([short, long], unchecked)]
    for sounds, given in runs:
        inputs = manifest.option_inputs(manifest.options(given)) | manifest.audio.graph_batch(
            sounds
        )
        _compare_transcripts(model.run(inputs), exported.run(inputs), rounds, bool(given))


def _compare_transcripts(
    want: Mapping[str, np.ndarray], have: Mapping[str, np.ndarray], rounds: bool, unchecked: bool
) -> None:
    if Status.INVALID_INPUT in (*want["status"], *have["status"]):
        raise ExportError("The model gives no finite scores, or needs more than max_memory.")
    if rounds:
        silent = [np.log(each["no_speech_probability"] + 1e-3) for each in (have, want)]
        _check_rounding(np.subtract(*silent))
        _check_rounding((have["score"] - want["score"]) * unchecked)
        return

    def best(found: Mapping[str, np.ndarray]) -> _Best:
        texts, times = from_byte_rows(found["output_text"]), found["segment_times"].round(2)
        scores = found["score"] - found["no_speech_probability"]
        return _Best([(x, y[y > 0].tolist()) for x, y in zip(texts, times, strict=True)], scores)

    _compare(best(want), best(have))


def verify(model: Generator, exported: Generator) -> None:
    """Runs both on made-up sources: at the file's own defaults, then with options given."""
    manifest, probes = exported.manifest, Probes(exported.manifest)
    given = probes.inputs | probes.option_inputs
    defaults = manifest.option_inputs(manifest.defaults)
    _compare(_best_ids(model.run(defaults | given)), _best_ids(exported.run(given)))
    others = {**GREEDY, "max_length": 5, "max_memory": MAX_MEMORY, **probes.language}
    others |= {"repetition_penalty": 2} if manifest.autoregressive else {}
    inputs = probes.inputs | manifest.option_inputs(manifest.options(others))
    _compare(_best_ids(model.run(inputs)), _best_ids(exported.run(inputs)))


def verify_scores(model: Seq2Seq, exported: Generator) -> None:
    """For a file that rounds. It may choose other tokens, but must score them as the model does."""
    probes = Probes(exported.manifest)
    _best_ids(exported.run(probes.inputs | probes.option_inputs))  # they must be finite
    errors = _token_errors if exported.manifest.autoregressive else _path_errors
    _check_rounding(errors(model, exported, probes))


def verify_fixed(
    model: Generator, exported: Generator, probes: Probes, text: bool, rounds: bool
) -> None:
    """For a file whose options are fixed."""
    defaults = probes.manifest.defaults
    if text:
        want = _best_texts(model.search(probes.texts or probes.sources, **vars(defaults)))
        have = _served_texts(probes.serve(exported))
    else:
        want = _best_ids(model.run(probes.manifest.option_inputs(defaults) | probes.inputs))
        have = _best_ids(exported.run(probes.inputs))
    if rounds:
        _check_rounding(np.subtract(have.scores, want.scores))
    else:
        _compare(want, have)


def verify_text(model: Generator, probes: Probes, served: Mapping[str, Any]) -> None:
    """Compares Python's texts with those that an export `served`, given the `option_inputs`."""
    options: dict[str, Any] = vars(probes.manifest.defaults) | probes.options
    results = model.search(probes.texts or probes.sources, **options)
    _compare(_best_texts(results), _served_texts(served))


def _token_errors(model: Seq2Seq, exported: Generator, probes: Probes) -> list[float]:
    """One pass forces the model along the file's outputs, so no search need be traced."""
    manifest, network, sources = exported.manifest, network_of(model), probes.sources
    options = vars(SearchOptions(max_length=_PROBE_OUTPUT_LENGTH, max_memory=MAX_MEMORY))
    found = [each.hypotheses[0] for each in exported.search(sources, **options | probes.language)]
    rows = [[*probes.output_start, *each.ids, manifest.eos_id] for each in found]
    target = pad(rows, (len(rows), max(map(len, rows))), manifest.pad_id, np.int32)
    target = target[:, : len(probes.output_start) + manifest.max_target_length]
    source = manifest.sources.batch(sources, len(sources), max(map(len, sources)))
    with network.generating():
        logits = network.logits([*map(tf.constant, source)], tf.constant(target))
    forced = tf.gather(tf.nn.log_softmax(logits), target, batch_dims=2).numpy()
    return [
        have - want
        for each, row in zip(found, forced[:, len(probes.output_start) :], strict=True)
        for have, want in zip(each.token_scores, row, strict=False)
    ]


def _path_errors(model: Seq2Seq, exported: Generator, probes: Probes) -> list[float]:
    """A parallel decoder cannot be forced. Its best path's score is compared, for each position."""
    options: dict[str, Any] = {"max_memory": MAX_MEMORY, **probes.language}
    both = exported, traced_generator(model, tokenizer=exported.tokenizer)
    have, want = (
        np.array([r.hypotheses[0].score * (len(r.hypotheses[0].ids) + 1) for r in results])
        for results in (each.search(probes.sources, **options) for each in both)
    )
    return list((have - want) / list(map(len, probes.sources)))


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


def _best_ids(outputs: Mapping[str, np.ndarray]) -> _Best:
    if (outputs["status"] == Status.INVALID_INPUT).any():
        raise ExportError("The model gives no finite scores. Did training diverge?")
    ids, lengths, scores = (outputs[x][:, 0] for x in ("output_ids", "output_lengths", "scores"))
    rows = zip(ids, lengths, outputs["status"], strict=True)
    return _Best([(row[:n].tolist(), int(status)) for row, n, status in rows], scores.tolist())


def _best_texts(results: Sequence[Result]) -> _Best:
    best = [each.hypotheses[0] for each in results]
    return _Best([(each.text or "").rstrip("\0") for each in best], [each.score for each in best])


def _served_texts(served: Mapping[str, Any]) -> _Best:
    texts = [text.decode("utf-8").rstrip("\0") for text in served["text"]]
    return _Best(texts, served["score"].tolist())


def check_file_name(path: PathLike, suffix: str) -> None:
    """`suffix` is the format's usual one."""
    if local_path(path).is_dir():
        example = Path(path, f"model{suffix}")
        raise InputError(f"{path} is a folder. Name the file, such as {example}.")
    if Path(path).suffix == ".keras":
        raise InputError(f"{path} is the name of a Keras model. End it in {suffix}.")


def prepared(
    model: Seq2Seq, text: bool | None = None, name_data_files: bool = False, **defaults: Any
) -> tuple[Seq2Seq, Probes, bool]:
    """The model with LoRA merged, probes with the file's manifest, and whether it has text."""
    manifest = manifest_of(model).with_defaults(defaults)
    manifest.defaults.check_work()
    if text and not manifest.tokenizer:
        raise InputError("A file that takes or gives text needs a model with a tokenizer.")
    if manifest.transcribes and text is False:
        raise InputError("A speech model's file always gives text. Leave out --no-text.")
    if not name_data_files:  # an export is handed to others, to whom those may say too much
        manifest = replace(manifest, provenance=manifest.provenance.without_file_names())
    probes = Probes(manifest)
    return merged(model), probes, bool(manifest.tokenizer) and text is not False
