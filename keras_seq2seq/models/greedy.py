"""Greedy outputs of a model that is training. On JAX and PyTorch they come from Keras's own ops.

Those give what the search gives with a beam of one, but know only the length limits and the banned
tokens among the options. Finished rows stay, and shapes are rounded up, since JAX compiles each op
anew for each shape.
"""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import keras
import numpy as np
from keras import ops, tree

from keras_seq2seq.backend.current import backend
from keras_seq2seq.layers.masks import attention_bias
from keras_seq2seq.models.decoders.decoding import Autoregressive, NonAutoregressive
from keras_seq2seq.models.decoders.transformer import TransformerDecoder
from keras_seq2seq.models.generators import generator_of
from keras_seq2seq.models.interface import manifest_of, network_of, settings_of
from keras_seq2seq.runtime.generator import Generator
from keras_seq2seq.runtime.options import GREEDY, MAX_MEMORY, MEMORY_ROUNDING, NO_SCORE, Status
from keras_seq2seq.runtime.results import OUTPUTS
from keras_seq2seq.runtime.rows import Row, RowMaker
from keras_seq2seq.runtime.sources import AudioSources, Sources, pad
from keras_seq2seq.search.contract import DecoderState
from keras_seq2seq.tensors import Tensor
from keras_seq2seq.text.tokenizer import sides_of

Output = tuple[list[int], bool]  # its ids, and whether its scores were finite
_FIRST_CACHE_LENGTH = 32
_CLIP_POSITIONS = 12_000  # in a batch
_GREEDY: dict[str, Any] = {**GREEDY, "temperature": 0.0, "top_k": 0, "top_p": 1.0, "repair": False}
BATCH_SIZE = 128 if backend.can_search else 256  # eager steps cost much the same at any size


def greedy_outputs(model: keras.Model, sources: Sequence[np.ndarray]) -> list[str]:
    """The model's `max_memory` bounds a batch, and is raised as far as one source needs."""
    if isinstance(network_of(model).space.sources, AudioSources):
        return GreedyGenerator(model).transcripts(sources)
    generator = generator_of(model, None) if backend.can_search else GreedyGenerator(model)
    # The sources are like those that it trains on, with or without a language.
    generator.manifest = manifest = replace(generator.manifest, needs_language=False)
    needs = dict(enumerate(memory_for(model, sources)))
    needs = {i: gib for i, gib in needs.items() if gib <= MAX_MEMORY}
    budget = max([manifest.defaults.max_memory, *needs.values()])
    results = generator.search(
        [sources[i] for i in needs], batch_size=BATCH_SIZE, max_memory=budget, **_GREEDY
    )
    texts = {i: each.hypotheses[0].text for i, each in zip(needs, results, strict=True)}
    return [texts.get(i) or "" for i in range(len(sources))]


def memory_for(model: keras.Model, sources: Sequence[np.ndarray]) -> list[float]:
    """In GiB for each, whatever limit the model learns for the length of its outputs."""
    footprint, longest = settings_of(model).footprint, manifest_of(model).max_target_length
    return [MEMORY_ROUNDING * footprint.gib(len(ids), 1, longest, False) for ids in sources]


class GreedyGenerator(Generator):
    """Its scores are 0."""

    def __init__(self, model: keras.Model) -> None:
        super().__init__(manifest_of(model))
        self._network = network_of(model)
        self._target = sides_of(self.manifest.text_tokenizer()).target

    def transcripts(self, clips: Sequence[np.ndarray]) -> list[str]:
        """Of clips that each fit the window, in the model's own language and without timestamps."""
        sources: Any = self.manifest.sources
        options: dict[str, Any] = dict(max_length=0, min_length=0, allow_unknown=False)
        options["suppress_ids"] = self.manifest.defaults.suppress_tokens
        order = sorted(range(len(clips)), key=lambda i: -len(clips[i]))
        texts = [""] * len(clips)
        while order:
            width = len(clips[order[0]]) if sources.masked else sources.positions
            rows = 1 << max(_CLIP_POSITIONS // width, 1).bit_length() - 1
            batch, order = order[:rows], order[rows:]
            prepared = [sources.prepare(clips[i], None) for i in batch]
            found = self.run(options | Sources.graph_batch(sources, prepared))
            ids, _, _, _, status = map(found.__getitem__, OUTPUTS)
            if status.any():
                raise FloatingPointError("The model's scores are not finite.")
            for i, row in zip(batch, ids[:, 0], strict=True):
                texts[i] = self.manifest.text_tokenizer().decode(row).strip()
        return texts

    def _inputs(self, maker: RowMaker, rows: Sequence[Row]) -> dict[str, np.ndarray]:
        """The model's own, where an export may take others."""
        own = Sources.graph_batch(self.manifest.sources, [row.source for row in rows])
        return maker.graph_inputs(rows) | own

    def run(self, inputs: dict[str, np.ndarray]) -> Mapping[str, np.ndarray]:
        network, decoding = self._network, self._network.decoding
        source = [inputs[name] for name in self.manifest.sources.inputs]
        rows = len(source[0])
        with backend.without_gradients(), network.generating(), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "You are using a softmax")  # over the first key
            source = [ops.convert_to_tensor(x) for x in self._filled(source)]
            memory, mask = network.encode(source)
            lengths = ops.convert_to_numpy(self.manifest.sources.mask(*source)).sum(axis=1)
            limits = self._limits(lengths, inputs)
            if isinstance(decoding, Autoregressive):
                outputs = self._token_by_token(decoding, memory, mask, limits, inputs)[:rows]
            else:
                outputs = self._best_path(decoding, memory, mask, inputs)[:rows]
        found = [ids[:limit] for (ids, _), limit in zip(outputs, limits, strict=False)]
        lengths = np.array([[len(ids)] for ids in found])
        ids = pad(found, (rows, lengths.max()), self.manifest.pad_id, np.int64)[:, None]
        status = [Status.FINISHED if finite else Status.INVALID_INPUT for _, finite in outputs]
        arrays = ids, np.zeros(ids.shape), lengths, np.zeros(lengths.shape), np.array(status)
        return dict(zip(OUTPUTS, arrays, strict=True))

    def _filled(self, source: list[np.ndarray]) -> list[np.ndarray]:
        """Rows are repeated, and positions padded, up to powers of two."""
        rows, length = (1 << max(size - 1, 7).bit_length() for size in source[0].shape[:2])
        length = min(length, self.manifest.max_source_length)
        first, *others = (each[np.arange(rows) % len(each)] for each in source)
        widths = [(0, 0), (0, length - first.shape[1]), *[(0, 0)] * (first.ndim - 2)]
        return [np.pad(first, widths, constant_values=self.manifest.pad_id), *others]

    def _limits(self, lengths: np.ndarray, inputs: Mapping[str, np.ndarray]) -> np.ndarray:
        ratio, margin = self.manifest.length_rule
        learnt = np.ceil(np.float32(ratio) * lengths.astype(np.float32)).astype(int)
        limits = np.maximum(learnt, inputs.get("min_length", 0)) + margin
        limits = np.where(inputs["max_length"] > 0, inputs["max_length"], limits)
        return np.minimum(limits, self.manifest.max_target_length)

    def _bias(self, banned: set[int], inputs: Mapping[str, np.ndarray]) -> np.ndarray:
        """[vocabulary]: `NO_SCORE` for those tokens, and for the ones that the options ban."""
        unknown = {self._target.vocabulary.unknown_id} - {self.manifest.pad_id}
        banned = banned | set(inputs.get("suppress_ids", ()))
        banned |= set() if inputs["allow_unknown"] else unknown
        return np.isin(np.arange(self.manifest.vocab_size), list(banned)) * np.float32(NO_SCORE)

    def _token_by_token(
        self,
        decoding: Autoregressive,
        memory: Tensor,
        mask: Tensor,
        limits: np.ndarray,
        inputs: Mapping[str, np.ndarray],
    ) -> list[Output]:
        ids, lead = self._network.space.ids, self._target.prefix_ids
        late = self._bias({ids.pad, ids.start} - {ids.end}, inputs)
        early = self._bias(set(ids), inputs)
        shortest = max(int(inputs["min_length"]), 1)
        decoder = self._network.decoder
        state = decoder.initial_state(memory, mask)
        step: Callable[..., tuple[Tensor, Any]] = decoding.step
        if type(decoder) is TransformerDecoder:  # a subclass may keep another state
            step = partial(_padded_step, decoding, decoder)
        outputs: list[list[int]] = [[] for _ in limits]
        last = np.full(len(limits), ids.start, np.int32)
        live, finite = np.ones(len(limits), bool), np.ones(len(limits), bool)
        for length in range(-len(lead), limits.max()):
            position = ops.convert_to_tensor(length + len(lead), "int32")
            logits, caches = step(ops.convert_to_tensor(last), position, state)
            state = state._replace(per_hypothesis=caches)
            if length < 0:
                last = np.full_like(last, lead[length])
                continue
            logits = ops.add(logits, early if length < shortest else late)
            last = ops.convert_to_numpy(ops.argmax(logits, axis=-1))
            finite &= ~live | np.isfinite(ops.convert_to_numpy(ops.max(logits, axis=-1)))
            live &= finite & (last != ids.end) & (length < limits)
            if not live.any():
                break
            for row in np.flatnonzero(live):
                outputs[row].append(int(last[row]))
        return list(zip(outputs, finite, strict=True))

    def _best_path(
        self,
        decoding: NonAutoregressive,
        memory: Tensor,
        mask: Tensor,
        inputs: Mapping[str, np.ndarray],
    ) -> list[Output]:
        logits, frame_mask = decoding.frame_logits(memory, mask)
        logits = ops.add(logits, self._bias(set(), inputs))
        best = ops.argmax(logits, axis=-1), ops.max(logits, axis=-1), frame_mask
        outputs = []
        for path, scores, real in zip(*map(ops.convert_to_numpy, best), strict=True):
            path = path[real]
            kept = (np.diff(path, prepend=-1) != 0) & ~np.isin(path, self._network.space.ids)
            outputs.append((path[kept].tolist(), bool(np.isfinite(scores[real]).all())))
        return outputs


def _padded_step(
    decoding: Autoregressive,
    decoder: TransformerDecoder,
    last_ids: Tensor,
    position: Tensor,
    state: DecoderState,
) -> tuple[Tensor, Any]:
    """A step on caches that are padded on the left, and double once they are full."""
    caches = state.per_hypothesis
    length = caches[0].keys.shape[2]
    if int(position) == length:
        more = max(length, _FIRST_CACHE_LENGTH)
        widths = [[0, 0], [0, 0], [more, 0], [0, 0]]
        caches = tree.map_structure(lambda each: ops.pad(each, widths), caches)
        length += more
    real = ops.arange(length + 1, dtype="int32")[None] >= length - position
    relative = decoder.positions.score_bias(ops.array([length], "int32"), length + 1)
    per_source = (*state.per_source, attention_bias(real, bias=relative))
    state = state._replace(per_hypothesis=caches, per_source=per_source)
    logits, caches = decoding.step(last_ids, position, state)
    return logits, tree.map_structure(lambda each: each[:, :, 1:], caches)
