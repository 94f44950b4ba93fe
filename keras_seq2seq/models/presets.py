"""Named sizes for each kind of encoder and decoder."""

from collections.abc import Callable
from functools import partial
from typing import Any

from keras_seq2seq.errors import check_choice
from keras_seq2seq.layers.recurrent import CELLS
from keras_seq2seq.models.contracts import Decoder, Encoder
from keras_seq2seq.models.decoders.parallel import ParallelDecoder
from keras_seq2seq.models.decoders.recurrent import RecurrentDecoder
from keras_seq2seq.models.decoders.transformer import TransformerDecoder
from keras_seq2seq.models.encoders.recurrent import RecurrentEncoder
from keras_seq2seq.models.encoders.transformer import TransformerEncoder

Presets = dict[str, dict[str, Any]]

TRANSFORMER_SIZES: Presets = {
    "tiny": {"num_layers": 4, "hidden_dim": 128, "num_heads": 4, "intermediate_dim": 256},
    "small": {"num_layers": 6, "hidden_dim": 256, "num_heads": 4, "intermediate_dim": 1024},
    "base": {"num_layers": 6, "hidden_dim": 512, "num_heads": 8, "intermediate_dim": 2048},
}
RECURRENT_SIZES: Presets = {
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
    "parallel": (ParallelDecoder, TRANSFORMER_SIZES),
}
DROPOUT = 0.1


def preset_stacks(
    preset: str, encoder: str, decoder: str, dropout: float = DROPOUT, **decoder_options: Any
) -> tuple[Encoder, Decoder]:
    check_choice("preset", preset, TRANSFORMER_SIZES)
    check_choice("encoder", encoder, ENCODERS)
    check_choice("decoder", decoder, DECODERS)
    make_encoder, encoder_sizes = ENCODERS[encoder]
    make_decoder, decoder_sizes = DECODERS[decoder]
    return (
        make_encoder(**encoder_sizes[preset], dropout=dropout),
        make_decoder(**decoder_sizes[preset], dropout=dropout, **decoder_options),
    )
