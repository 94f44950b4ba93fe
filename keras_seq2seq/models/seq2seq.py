"""The model: embeddings, any encoder and any decoder, as one functional `keras.Model`."""

import math
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from typing import Any, Self, Unpack

import keras
import numpy as np
from keras import ops

from keras_seq2seq.backend.choice import check_backend
from keras_seq2seq.backend.current import OnDevices, backend
from keras_seq2seq.backend.keras_layers import ModelHooks
from keras_seq2seq.corpus.in_memory import checked_pairs
from keras_seq2seq.data.batches import PackedRows
from keras_seq2seq.data.dataset import equal_share
from keras_seq2seq.data.short_strings import ShortStrings
from keras_seq2seq.data.speech import is_clip
from keras_seq2seq.errors import InputError
from keras_seq2seq.layers.base import register
from keras_seq2seq.models import copying, lora
from keras_seq2seq.models.attention_map import attention_map
from keras_seq2seq.models.contracts import Decoder, Encoder
from keras_seq2seq.models.decoders.decoding import Autoregressive
from keras_seq2seq.models.fit_defaults import default_optimizer
from keras_seq2seq.models.fitting import Fitting
from keras_seq2seq.models.footprint import footprint_of, memory_for_windows, sizes_of
from keras_seq2seq.models.generators import generator_of
from keras_seq2seq.models.interface import Settings
from keras_seq2seq.models.length_statistics import LengthStatistics, packed_lengths
from keras_seq2seq.models.network import Network, check_arrays, trouble_cudnn, without_empty_rows
from keras_seq2seq.models.presets import preset_stacks
from keras_seq2seq.models.saving import Saving
from keras_seq2seq.models.task import FOLLOW_THE_PAIRS, set_defaults
from keras_seq2seq.models.tying import TokenSpace
from keras_seq2seq.models.wrapped import UnchangedSource, WholeModel
from keras_seq2seq.objectives.losses import Disagreement, checked_loss, token_weights
from keras_seq2seq.objectives.optimizers import WarmupSchedule, fine_tuning_schedule
from keras_seq2seq.runtime.generator import Generating, Generator
from keras_seq2seq.runtime.options import Options, SearchOptions, Task, takes_options
from keras_seq2seq.runtime.sources import AudioSources
from keras_seq2seq.tensors import Tensor
from keras_seq2seq.text.languages import lacks_language
from keras_seq2seq.text.tokenizer import Tokenizer


@register
class Seq2Seq(Fitting, Generating, ModelHooks, OnDevices, Saving):
    """An encoder-decoder that trains with Keras's `fit`, and generates with beam search.

    >>> import keras
    >>> import keras_seq2seq as ks
    >>> pairs = [("dog", "Hund"), ("cat", "Katze")]
    >>> tokenizer = ks.Tokenizer.train(pairs, source_tokens="char", target_tokens="char")
    >>> model = ks.Seq2Seq(ks.TransformerEncoder(1, 32), ks.TransformerDecoder(1, 32), tokenizer)
    >>> model.compile(keras.optimizers.Adam(0.003))
    >>> history = model.fit(pairs * 50, batch_size=4, epochs=5, verbose=0)
    >>> model.generate(["cat"])
    ['Katze']
    >>> model.save("model.keras")

    As a `keras.Model` it maps source ids [batch, source length] and target ids [batch, length] to
    logits [batch, length, vocabulary]. Both are padded on the right. The target is *not* shifted,
    and ends with the end token. So arrays train by `fit((source_ids, target_ids), target_ids)`.

    Args:
        encoder: Any `Encoder`.
        decoder: Any `Decoder`.
        tokenizer: Lets the model take and return text. It is saved with the model.
        vocab_size: Without a tokenizer, the number of ids.
        source_vocab_size: Without a tokenizer, gives the source a vocabulary of its own.
        source_features: Makes the source float vectors of this width. The inputs are then
            (vectors, lengths, target ids).
        sources: "audio" for clips of speech, or a kind of source of your own, which
            docs/extending.md shows how to add.
        tie_embeddings: Use one matrix for the target embedding and the output layer, and for the
            source embedding too if its vocabulary and width are the same. "inputs" ties only the
            two embeddings.
        scale_embeddings: Multiply embeddings by the root of their width.
        logit_scale: Multiplies the logits of a tied output layer.
        logit_bias: Whether the output layer has a bias. By default only an untied one has.
        share_bos_eos: Start decoding from the end token.
        pad_id, bos_id, eos_id: Without a tokenizer, the special ids. By default 0, 1 and 2.
        **kwargs: Arguments of `keras.Model`, such as `name`.
    """

    def __init__(
        self,
        encoder: Encoder,
        decoder: Decoder,
        tokenizer: Tokenizer | None = None,
        *,
        vocab_size: int | None = None,
        source_vocab_size: int | None = None,
        source_features: int | None = None,
        sources: Any = None,
        tie_embeddings: bool | str = True,
        scale_embeddings: bool = True,
        logit_scale: float = 1.0,
        logit_bias: bool | None = None,
        share_bos_eos: bool = False,
        pad_id: int | None = None,
        bos_id: int | None = None,
        eos_id: int | None = None,
        **kwargs: Any,
    ) -> None:
        check_backend(keras.backend.backend())
        if not isinstance(encoder, Encoder) or not isinstance(decoder, Decoder):
            raise InputError(
                "Seq2Seq takes an Encoder and a Decoder; got "
                f"{type(encoder).__name__} and {type(decoder).__name__}."
            )
        token_options: dict[str, Any] = {
            "share_bos_eos": share_bos_eos,
            "source_features": source_features,
            "vocab_size": vocab_size,
            "source_vocab_size": source_vocab_size,
            "pad_id": pad_id,
            "bos_id": bos_id,
            "eos_id": eos_id,
        }
        if isinstance(sources, str):
            sources = {"kind": sources}
        if sources:  # a stored model has its description
            token_options["sources"] = sources if isinstance(sources, dict) else sources.describe()
        outer_options: dict[str, Any] = {
            "tie_embeddings": tie_embeddings,
            "scale_embeddings": scale_embeddings,
            "logit_scale": logit_scale,
            "logit_bias": logit_bias,
        }
        space = TokenSpace.resolve(tokenizer, **token_options)
        self._network = network = Network(space, encoder, decoder, **outer_options)
        source = [
            keras.Input(shape[1:], dtype=dtype.replace("int64", "int32"), name=name)
            for name, (shape, dtype) in space.sources.inputs.items()
        ]
        target = keras.Input((None,), dtype="int32", name="target_ids")
        logits = network.logits(source, target)
        if logits.shape[-1] != space.vocab_size:
            raise InputError(
                f"The model gives {logits.shape[-1]} logits, but the vocabulary has "
                f"{space.vocab_size} tokens."
            )
        super().__init__(inputs=[*source, target], outputs=logits, **kwargs)

        # Keras files weights under these names.
        self.encoder, self.decoder = encoder, decoder
        self.source_embedding = network.source_embedding
        self.target_embedding, self.projection = network.target_embedding, network.projection
        self.tokenizer = tokenizer
        self.length_statistics = LengthStatistics(name="length_statistics")  # not public
        # Stored optimizers and checkpoints follow the order of the weights.
        self._order_layers(network.layers, self.length_statistics)
        task = Task.TRANSCRIBE if tokenizer and not space.sources.tokenized else Task.MAP
        defaults = {**space.sources.search_defaults, "task": task, **network.decoding.fixed_options}
        footprint = footprint_of(network)
        if isinstance(space.sources, AudioSources):
            defaults["max_memory"] = memory_for_windows(network, footprint)
        self._settings = Settings(
            arguments=token_options | outer_options,
            footprint=footprint,
            sizes=sizes_of(network),
            needs_language=space.sources.tokenized and lacks_language(tokenizer),
            search_defaults=SearchOptions(**defaults),
        )

    @classmethod
    def from_pairs(cls, pairs: Iterable[Any]) -> Self:
        """Learns a tokenizer, and makes the model that `train` would choose for these pairs.

        For words, names and other short strings it has LSTMs, and else it is the `tiny` preset.

        >>> import keras_seq2seq as ks
        >>> model = ks.Seq2Seq.from_pairs([("dog", "d ɒ ɡ"), ("cat", "k æ t")] * 50)
        >>> model.tokenizer
        <Tokenizer: 10 char tokens to 10 word tokens>
        >>> model.decoder.get_config()["attention"]
        'forward'

        Args:
            pairs: (source, target) pairs of texts, or what `read_pairs` returns.
        """
        pairs = list(checked_pairs(pairs))
        if not all(isinstance(source, str) and not is_clip(source) for source, _ in pairs):
            raise InputError("from_pairs is for texts. For other sources, use from_preset.")
        if strings := ShortStrings.of(pairs):
            tokenizer = Tokenizer.train(pairs, **strings.tokenizer_options(pairs))
            return cls(*preset_stacks(**strings.model_options({})), tokenizer)
        return cls(*preset_stacks(), Tokenizer.train(pairs))

    @classmethod
    def from_preset(
        cls,
        preset: str,
        tokenizer: Tokenizer | None = None,
        *,
        encoder: str = "transformer",
        decoder: str = "transformer",
        **kwargs: Any,
    ) -> Self:
        """Makes a model of a named size.

        >>> import keras_seq2seq as ks
        >>> model = ks.Seq2Seq.from_preset("tiny", decoder="gru", vocab_size=100)
        >>> model.encoder.hidden_dim, model.decoder.hidden_dim
        (128, 192)

        Args:
            preset: "micro", "tiny", "small" or "base".
            tokenizer: Lets the model take and return text.
            encoder: "transformer", "lstm", "gru" or "rnn".
            decoder: One of those, "ssru" or "parallel".
            **kwargs: Further arguments of `Seq2Seq`.
        """
        return cls(*preset_stacks(preset, encoder, decoder), tokenizer, **kwargs)

    @classmethod
    def from_model(
        cls, model: keras.Model, tokenizer: Tokenizer | None = None, **kwargs: Any
    ) -> Self:
        """Wraps a model of your own, which can then generate and be exported. It has no cache.

        >>> import keras
        >>> import keras_seq2seq as ks
        >>> source, target = (keras.Input((None,), dtype="int32") for _ in range(2))
        >>> embed = ks.TokenAndPositionEmbedding(100, 16)
        >>> features = ks.TransformerDecoderBlock(2, 32)(embed(target), embed(source))
        >>> own = keras.Model([source, target], keras.layers.Dense(100)(features))
        >>> ks.Seq2Seq.from_model(own).output_shape
        (None, None, 100)

        Args:
            model: A functional model from [source ids, shifted target ids], each [batch, length],
                to logits, [batch, length, vocabulary].
            tokenizer: Lets the model take and return text.
            **kwargs: Further arguments of `Seq2Seq`.
        """
        decoder = WholeModel(model)
        if tokenizer is None:
            kwargs.setdefault("vocab_size", model.outputs[0].shape[-1])
        return cls(UnchangedSource(decoder.max_length), decoder, tokenizer, **kwargs)

    def call(self, inputs: Any, training: bool | None = None, mask: Any = None) -> Tensor:
        """Padded rows go through the functional graph, which is a record of `Network.logits`."""
        self._check_both_sides(inputs)  # JAX's steps come here directly
        if isinstance(inputs, PackedRows):
            self._network.check_can_pack()
            rows = PackedRows(*(ops.cast(each, "int32") for each in inputs))
            return self._network.logits([rows.source_ids], *rows[1:], training)
        if trouble_cudnn(self._network):
            inputs = without_empty_rows(self._inputs_as_list(inputs), self._network.space)
        return super().call(inputs, training=training, mask=mask)

    def compile(
        self,
        optimizer: Any = None,
        loss: Any = None,
        *args: Any,
        consistency: float = 0.0,
        **kwargs: Any,
    ) -> None:
        """Keras's `compile`, with a default for each of `optimizer`, `loss` and `metrics`.

        With a `consistency`, such as 2.5, each batch passes twice, and the loss adds that many
        times the divergence of the two predictions (R-Drop).
        """
        default_loss, default_metrics = self._network.decoding.default_objective()
        if not 0 <= consistency < math.inf:
            raise InputError(f"consistency must be 0 or more; got {consistency}.")
        if consistency:
            if loss is not None or not isinstance(self._network.decoding, Autoregressive):
                raise InputError("consistency needs the default loss, and no parallel decoder.")
            default_loss.consistency = consistency
        if len(args) < 2:
            kwargs.setdefault("metrics", default_metrics)
        pad_id = self._network.space.ids.pad
        super().compile(
            default_optimizer(self) if optimizer is None else optimizer,
            default_loss if loss is None else checked_loss(loss, default_loss, pad_id),
            *args,
            **kwargs,
        )

    def compute_loss(
        self,
        x: Any = None,
        y: Tensor = None,
        y_pred: Tensor = None,
        sample_weight: Tensor = None,
        training: bool = True,
    ) -> Tensor:
        """Makes any loss a mean over real tokens, and counts lengths for the default limit."""
        if y is None:
            raise InputError("Give the target as y too: fit((source, target), target).")
        space = self._network.space
        real = ops.cast(ops.not_equal(y, space.ids.pad), "float32")
        if training and isinstance(x, PackedRows):
            self.length_statistics.observe(*packed_lengths(x, space.ids.pad))
        elif training and x is not None:
            if sample_weight is None:
                check_arrays(self._network, x, y)
            source_mask = space.sources.mask(*self._network.in_order(x)[:-1])
            source_lengths = ops.sum(ops.cast(source_mask, "int32"), axis=1)
            self.length_statistics.observe(source_lengths, ops.sum(real, axis=1))
        # The copy sheds the logits' Keras mask, for which Keras would rescale the weights again.
        weights = token_weights(real, sample_weight)
        loss = super().compute_loss(x, y, logits := ops.copy(y_pred), weights, training)
        if not (training and (consistency := getattr(self.loss, "consistency", 0))):
            return loss
        again = ops.copy(self(x, training=True))
        loss = (loss + super().compute_loss(x, y, again, weights, training)) / 2
        return loss + consistency * Disagreement(dtype="float32")(logits, again, weights)

    def compute_metrics(
        self, x: Any, y: Tensor, y_pred: Tensor, sample_weight: Tensor = None
    ) -> dict[str, Tensor]:
        """Stock metrics skip padding, by the logits' mask."""
        if isinstance(self._network.decoding, Autoregressive):
            backend.restore_mask(y_pred, ops.not_equal(y, self._network.space.ids.pad))
        return super().compute_metrics(x, y, y_pred, sample_weight)

    def default_schedule(self) -> WarmupSchedule:
        """Returns a learning rate that suits this model and Adam, for an optimizer of your own.

        >>> import keras
        >>> import keras_seq2seq as ks
        >>> model = ks.load_model("model.keras")  # from the example in help(ks.Seq2Seq)
        >>> model.compile(keras.optimizers.AdamW(model.default_schedule()))
        """
        if rate := self._settings.fine_tuning_rate:
            return fine_tuning_schedule(rate, lora=lora.is_enabled(self))
        stacks = self.encoder.default_schedule(), self.decoder.default_schedule()
        return WarmupSchedule(
            min(stack.peak for stack in stacks), max(stack.warmup_steps for stack in stacks)
        )

    def enable_lora(self, rank: int) -> None:
        """From now on only low-rank updates of the blocks' projections learn.

        Call it before `compile`. Saving and exporting merge the updates into the weights.

        >>> import keras_seq2seq as ks
        >>> model = ks.load_model("model.keras")  # from the example in help(ks.Seq2Seq)
        >>> model.enable_lora(rank=2)
        >>> [tuple(weight.shape) for weight in model.trainable_weights[:2]]
        [(32, 2), (2, 32)]

        Args:
            rank: The inner width of each update, which is the product of two matrices.
        """
        outer = self.source_embedding, self.target_embedding, self.projection
        # Tokens that were added have all to learn.
        lora.enable(self, rank, spared=outer if self._settings.has_new_tokens else ())
        self._network.traced_search = None

    def with_characters(self, characters: Iterable[str]) -> Self:
        """Returns a copy whose SentencePiece vocabulary is larger, to be learnt in fine-tuning.

        >>> import keras_seq2seq as ks
        >>> tokenizer = ks.Tokenizer.train([("A dog runs.", "Ein Hund rennt.")])
        >>> model = ks.Seq2Seq(ks.TransformerEncoder(1, 8), ks.TransformerDecoder(1, 8), tokenizer)
        >>> model.with_characters("čš").tokenizer.vocab_size - tokenizer.vocab_size
        2

        Args:
            characters: Each becomes a token. `Tokenizer.unknown_characters` finds those needed.
        """
        return copying.with_characters(self, list(dict.fromkeys(characters)))

    def trimmed(self, pairs: Iterable[Any]) -> Self:
        """Returns a smaller copy, with only the tokens that `pairs` need.

        It also keeps the single characters of their scripts, which spell any other word.

        >>> import keras_seq2seq as ks
        >>> pairs = [("dog", "Hund"), ("cat", "Katze")]
        >>> tokenizer = ks.Tokenizer.train(pairs, source_tokens="word", target_tokens="word")
        >>> model = ks.Seq2Seq(ks.TransformerEncoder(1, 8), ks.TransformerDecoder(1, 8), tokenizer)
        >>> model.trimmed([("cat", "Katze")]).tokenizer
        <Tokenizer: 6 word tokens to 6 word tokens>

        Args:
            pairs: (source, target) pairs like those that the model will meet.
        """
        return copying.trimmed_copy(self, pairs)

    @takes_options()
    def set_search_defaults(self, **options: Unpack[Options]) -> None:
        """Sets the search options that apply when a call leaves them out.

        Saving and exporting keep them. The languages and the prefix go into the model's tokenizer,
        so that training follows them too. Training leaves `task`, `split_sentences` and `protect`
        alone once they are set here.

        >>> import keras_seq2seq as ks
        >>> model = ks.load_model("model.keras")  # from the example in help(ks.Seq2Seq)
        >>> model.set_search_defaults(beam_size=8, no_repeat_ngram_size=3)

        {options}
        """
        set_defaults(self, options)
        self._settings.set_by_user |= {x for x in FOLLOW_THE_PAIRS if options.get(x) is not None}

    def attention(
        self, source: Any, target: Any = None, *, layer: int = -1, head: int | None = None
    ) -> np.ndarray:
        """Says where in the source the decoder looks for each token of the target.

        >>> import keras_seq2seq as ks
        >>> model = ks.load_model("model.keras")  # from the example in help(ks.Seq2Seq)
        >>> model.attention("dog", "Hund").shape
        (5, 4)

        Args:
            source: One text, list of ids, array of vectors or recording.
            target: One text or list of ids. By default, what the model generates.
            layer: Which of the decoder's layers.
            head: Which head. By default, the mean of all.

        Returns:
            Weights of shape [target tokens, source positions], end tokens included.
        """
        return attention_map(self, source, target, layer, head).weights

    # What the mixins ask of a model

    def _generator(self, workers: int | None = 1) -> Generator:
        return generator_of(self, workers)

    def _equal_share(self, data: Any, replicas: int, total: Any) -> tuple[Any, Tensor]:
        return equal_share(data, self._network.space.ids.pad, replicas, total)

    def _while_cloned(self) -> AbstractContextManager[None]:
        return copying.cloning_advised()

    def _check_inputs(self, inputs: Any, keras_check: Callable[[Any], None]) -> None:
        self._check_both_sides(inputs)
        if not isinstance(inputs, PackedRows):
            keras_check(inputs)

    def _check_both_sides(self, inputs: Any) -> None:
        given = keras.tree.flatten(inputs)
        if len(given) == 1 or any(isinstance(each, str) for each in given[:1]):
            names = ", ".join(each.name for each in self.inputs)
            raise InputError(
                f"A Seq2Seq takes ({names}), as in fit(({names}), target_ids). For an output from "
                "a source alone, use model.generate(sources)."
            )
