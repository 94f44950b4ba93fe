"""Named sizes for each kind of encoder and decoder."""

from collections.abc import Callable
from functools import partial
from typing import Any

from keras_seq2seq.errors import check_choice
from keras_seq2seq.layers.recurrent import CELLS
from keras_seq2seq.models.contracts import Decoder, Encoder
from keras_seq2seq.models.decoders.parallel import ParallelDecoder
from keras_seq2seq.models.decoders.recurrent import RecurrentDecoder
from keras_seq2seq.models.decoders.ssru import SSRUDecoder
from keras_seq2seq.models.decoders.transformer import TransformerDecoder
from keras_seq2seq.models.encoders.recurrent import RecurrentEncoder
from keras_seq2seq.models.encoders.transformer import TransformerEncoder

Presets = dict[str, dict[str, Any]]

TRANSFORMER_SIZES: Presets = {
    "micro": {"num_layers": 2, "hidden_dim": 64, "num_heads": 4, "intermediate_dim": 128},
    "tiny": {"num_layers": 4, "hidden_dim": 128, "num_heads": 4, "intermediate_dim": 256},
    "small": {"num_layers": 6, "hidden_dim": 256, "num_heads": 4, "intermediate_dim": 1024},
    "base": {"num_layers": 6, "hidden_dim": 512, "num_heads": 8, "intermediate_dim": 2048},
}
SSRU_SIZES: Presets = {name: each | {"num_layers": 2} for name, each in TRANSFORMER_SIZES.items()}
RECURRENT_SIZES: Presets = {
    "micro": {"num_layers": 2, "hidden_dim": 128},
    "tiny": {"num_layers": 2, "hidden_dim": 192},
    "small": {"num_layers": 2, "hidden_dim": 512},
    "base": {"num_layers": 4, "hidden_dim": 1024},
}

ENCODERS: dict[str, tuple[Callable[..., Encoder], Presets]] = {
    "transformer": (TransformerEncoder, TRANSFORMER_SIZES),
    **{cell: (partial(RecurrentEncoder, cell), RECURRENT_SIZES) for cell in CELLS},
}
DECODERS: dict[str, tuple[Callable[..., Decoder], Presets]] = {
    "transformer": (TransformerDecoder, TRANSFORMER_SIZES),
    **{cell: (partial(RecurrentDecoder, cell), RECURRENT_SIZES) for cell in CELLS},
    "ssru": (SSRUDecoder, SSRU_SIZES),
    "parallel": (ParallelDecoder, TRANSFORMER_SIZES),
}
DROPOUT = 0.1


def preset_stacks(
    preset: str = "tiny",
    encoder: str = "transformer",
    decoder: str = "transformer",
    dropout: float = DROPOUT,
    encoder_layers: int | None = None,
    decoder_layers: int | None = None,
    **decoder_options: Any,
) -> tuple[Encoder, Decoder]:
    check_choice("preset", preset, TRANSFORMER_SIZES)
    check_choice("encoder", encoder, ENCODERS)
    check_choice("decoder", decoder, DECODERS)
    make_encoder, encoder_sizes = ENCODERS[encoder]
    make_decoder, decoder_sizes = DECODERS[decoder]
    return (
        make_encoder(**with_layers(encoder_sizes[preset], encoder_layers), dropout=dropout),
        make_decoder(
            **with_layers(decoder_sizes[preset], decoder_layers), dropout=dropout, **decoder_options
        ),
    )


def with_layers(sizes: dict[str, Any], layers: int | None) -> dict[str, Any]:
    return sizes | {"num_layers": layers} if layers else sizes
