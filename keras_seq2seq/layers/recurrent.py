"""Keras's recurrent layers by name."""

import keras

from keras_seq2seq.errors import check_choice

CELLS = {"rnn": keras.layers.SimpleRNN, "lstm": keras.layers.LSTM, "gru": keras.layers.GRU}


def recurrent_class(cell: str) -> type[keras.layers.RNN]:
    check_choice("cell", cell, CELLS)
    return CELLS[cell]
