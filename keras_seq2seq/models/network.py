"""A model's layers, and the two ways through them: with a known target, and in a search."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import keras
from keras import ops

from keras_seq2seq.backend.current import backend
from keras_seq2seq.backend.keras_layers import all_layers
from keras_seq2seq.errors import InputError
from keras_seq2seq.layers.embeddings import TiedProjection, TokenEmbedding
from keras_seq2seq.layers.recurrent import cudnn_layers, without_cudnn
from keras_seq2seq.models.contracts import Decoder, Encoder, TargetTokens
from keras_seq2seq.models.decoders.decoding import decoding_for
from keras_seq2seq.models.decoders.recurrent import RecurrentDecoder
from keras_seq2seq.models.decoders.ssru import SSRUDecoder
from keras_seq2seq.models.decoders.transformer import TransformerDecoder
from keras_seq2seq.models.encoders.recurrent import RecurrentEncoder
from keras_seq2seq.models.encoders.transformer import TransformerEncoder, encode_unpadded, is_stock
from keras_seq2seq.models.tying import TokenSpace, outer_layers
from keras_seq2seq.runtime.manifest import LengthRule, Manifest
from keras_seq2seq.runtime.sources import Sources, TokenSources
from keras_seq2seq.search.contract import Hypotheses, Request
from keras_seq2seq.tensors import Tensor


class Network:
    """A `source` has a tensor for each of the inputs of its kind."""

    def __init__(self, space: TokenSpace, encoder: Encoder, decoder: Decoder, **tying: Any) -> None:
        self.space, self.encoder, self.decoder = space, encoder, decoder
        outer = outer_layers(space, encoder, decoder, **tying)
        self.source_embedding, self.target_embedding, self.projection = outer
        self.layers = [encoder, decoder, *outer]
        tokens = TargetTokens(self.target_embedding, self.projection, space.ids)
        self.decoding = decoding_for(decoder, tokens)
        self.traced_search: Any = None  # reset it whenever the layers get other variables

    def take_sources(self, sources: Sources) -> None:
        """For a tokenizer that frames its texts otherwise than the one before."""
        self.space, self.traced_search = replace(self.space, sources=sources), None

    def logits(
        self,
        source: Sequence[Tensor],
        target: Tensor,
        source_positions: Tensor | None = None,
        target_positions: Tensor | None = None,
        training: bool | None = None,
    ) -> Tensor:
        """The forward pass. Given positions, each pair in a packed row gets what it would alone.

        Those need `training` on JAX, where Keras 3.13 does not hand it down.
        """
        reading: dict[str, Any] = {}
        writing: dict[str, Any] = {}
        if source_positions is not None:
            reading = dict(positions=source_positions, training=training)
            writing = reading | dict(positions=target_positions, memory_positions=source_positions)
        memory, memory_mask = self.encode(source, **reading)
        return self.decoding.logits(target, memory, memory_mask, **writing)

    def encode(self, source: Sequence[Tensor], **packing: Any) -> tuple[Tensor, Tensor]:
        """Returns the memory and its mask. An encoder that keeps the length need return none."""
        embedded, mask = self.embed(source)
        encoded = self.encoder(embedded, mask=mask, **packing)
        return tuple(encoded) if isinstance(encoded, tuple | list) else (encoded, mask)

    def embed(self, source: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        """The encoder's inputs and their mask, which likewise an embedding may return itself."""
        mask = self.space.sources.mask(*source)
        embedded = self.source_embedding(*source)
        return tuple(embedded) if isinstance(embedded, tuple | list) else (embedded, mask)

    def in_order(self, x: Any) -> Sequence[Tensor]:
        """The source's tensors and then the target, which `x` may hold by name."""
        names = [*self.space.sources.inputs, "target_ids"]
        return [x[name] for name in names] if isinstance(x, dict) else x

    def graph(
        self,
        manifest: Manifest,
        inputs: Mapping[str, Tensor],
        rule: LengthRule,
        transposed: Sequence[Tensor] = (),
        preview: Any = None,
    ) -> dict[str, Tensor]:
        """From an export's inputs to its manifest's `outputs`. What it traces runs anywhere.

        `transposed` stands for the tables of `tied_embeddings`. A `preview` is of the output layer.
        """
        from keras_seq2seq.search.graph import generate  # these need TensorFlow
        from keras_seq2seq.speech_graph.pipeline import transcribe

        with ExitStack() as stack:
            for embedding, columns in zip(self.tied_embeddings, transposed, strict=False):
                stack.enter_context(embedding.reading(columns))
            if manifest.transcribes:
                return transcribe(self.search_by_row, manifest, inputs)
            return generate(partial(self.search, preview=preview), manifest, inputs, rule)

    def search(self, source: Sequence[Tensor], request: Request, preview: Any = None) -> Hypotheses:
        request = request._replace(preview=preview)
        with self.generating():
            if not is_stock(self.encoder):
                return self.decoding.search(*self.encode(source), request)
            embedded, mask = self.embed(source)
            memory = encode_unpadded(self.encoder, embedded, mask)
            return self.decoding.search(memory, mask, request)

    def search_by_row(
        self, source_of: Callable[[Tensor], Sequence[Tensor]], request: Request
    ) -> Hypotheses:
        """Encodes one source at a time, which bounds the memory that long ones take."""
        from keras_seq2seq.text_graph.batching import row_by_row  # it needs TensorFlow

        # A mask that hides nothing would still take time, and the stock Transformer needs none.
        stock = is_stock(self.encoder) and type(self.decoder) is TransformerDecoder
        masked = not stock or getattr(self.space.sources, "masked", True)

        def encoded(row: Tensor) -> tuple[Tensor, Tensor]:
            if masked:
                return self.encode(source_of(row))
            embedded, mask = self.embed(source_of(row))
            return self.encoder(embedded), mask

        with self.generating():
            memory, mask = row_by_row(encoded, ops.size(request.wanted))
            return self.decoding.search(memory, mask if masked else None, request)

    @contextmanager
    def generating(self) -> Iterator[None]:
        """Inside, the layers compute in float32 and without cuDNN."""
        with ExitStack() as stack:
            for layer in self.layers:
                stack.enter_context(_in_float32(layer))
                stack.enter_context(without_cudnn(layer))
            yield

    @property
    def weights(self) -> list[keras.Variable]:
        """The variables that a search can read, each once."""
        return list({id(each): each for layer in self.layers for each in layer.weights}.values())

    @property
    def tied_embeddings(self) -> list[TokenEmbedding]:
        """Those that are also an output layer. Only an ensemble has several."""
        return [x.embedding for x in all_layers(self.projection) if isinstance(x, TiedProjection)]

    @property
    def can_pack(self) -> bool:
        """A subclass might mix a row's pairs in a way that no mask prevents."""
        return (
            self.space.sources.tokenized
            and type(self.encoder) is TransformerEncoder
            and type(self.decoder) in (TransformerDecoder, SSRUDecoder)
        )

    def check_can_pack(self) -> None:
        if not self.can_pack:
            raise InputError(
                "Packed rows need tokens, a Transformer encoder and a Transformer or SSRU decoder. "
                "Leave pack out for this model."
            )


@contextmanager
def _in_float32(outermost: keras.layers.Layer) -> Iterator[None]:
    """However a model was trained, it generates in float32, which every runtime supports."""
    layers = all_layers(outermost)
    mixed = [(each, each.dtype_policy) for each in layers if each.compute_dtype != "float32"]
    try:
        for layer, _ in mixed:
            layer.dtype_policy = "float32"
        yield
    finally:
        for layer, policy in mixed:
            layer.dtype_policy = policy


def trouble_cudnn(network: Network) -> bool:
    """Whether rows of padding would trouble a user's own LSTM or GRU. Ours take any mask."""
    both = network.encoder, network.decoder
    own = [each for each in both if type(each) not in (RecurrentEncoder, RecurrentDecoder)]
    return any(map(cudnn_layers, own))


def without_empty_rows(inputs: list[Tensor], space: TokenSpace) -> list[Tensor]:
    """Gives each empty source and target one token. `y` keeps its padding, so the loss stays."""
    *source, target = inputs
    targets = TokenSources(space.vocab_size, space.ids.pad)
    return [*space.sources.not_empty(*source), *targets.not_empty(target)]


def check_arrays(network: Network, x: Any, y: Tensor) -> None:
    """Stops the training at two mistakes that would train well and then generate nonsense."""
    *source, target = network.in_order(x)
    real, pad_id = network.space.sources.mask(*source), network.space.ids.pad
    backend.check(
        ops.all(ops.cast(target, "int32") == ops.cast(y, "int32")),
        "y must repeat the target: fit((source, target), target). The model shifts it itself.",
    )
    backend.check(
        ~(_padded_on_the_left(real) | _padded_on_the_left(ops.not_equal(target, pad_id))),
        "Pad on the right, as keras.utils.pad_sequences does with padding='post'.",
    )


def _padded_on_the_left(real: Tensor) -> Tensor:
    """A stray padding id is merely masked, so this asks for the pattern in a whole batch."""
    late_starts = ops.sum(ops.cast(~real[:, 0] & real[:, -1], "int32"))
    return (late_starts >= 2) & ~ops.any(real[:, :-1] & ~real[:, 1:])
