"""Rows of padding, which fill up a batch, made fit for a user's own LSTM or GRU on a GPU."""

from keras_seq2seq.layers.recurrent import cudnn_layers
from keras_seq2seq.models.decoders.recurrent import RecurrentDecoder
from keras_seq2seq.models.encoders.recurrent import RecurrentEncoder
from keras_seq2seq.models.network import Network
from keras_seq2seq.models.token_space import TokenSpace
from keras_seq2seq.runtime.sources import TokenSources
from keras_seq2seq.tensors import Tensor


def trouble_cudnn(network: Network) -> bool:
    """The built-in halves take any mask."""
    halves = network.encoder, network.decoder
    own = [half for half in halves if type(half) not in (RecurrentEncoder, RecurrentDecoder)]
    return any(map(cudnn_layers, own))


def not_empty(inputs: list[Tensor], space: TokenSpace) -> list[Tensor]:
    """Gives each empty source and target one token. `y` keeps its padding, so the loss stays."""
    *source, target = inputs
    targets = TokenSources(space.vocab_size, space.ids.pad)
    return [*space.sources.not_empty(*source), *targets.not_empty(target)]
