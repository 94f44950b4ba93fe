"""The variables that a run stores, under names that are the same in every process."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

import keras
import numpy as np

from keras_seq2seq.backend.keras_layers import all_layers
from keras_seq2seq.backend.keras_optimizers import inner_optimizer
from keras_seq2seq.backend.keras_variables import own_statistics
from keras_seq2seq.layers import positions

Arrays = dict[str, np.ndarray]

LOSS_SCALE = "loss_scale"  # only float16 has it, and a run may change its precision
# A run that began without local positions may get them, with no bias.
LOCALITY = f"model.{positions.LOCALITY}."


def learnt_weights(model: keras.Model) -> dict[str, Any]:
    """The trainable weights, and statistics such as batch normalisation's. Frozen ones are not."""
    statistics = [
        variable
        for layer in all_layers(model)
        if layer is not model.length_statistics
        for variable in own_statistics(layer)
    ]
    return by_name("model", [*model.trainable_weights, *statistics])


def frozen_weights(model: keras.Model) -> dict[str, keras.Variable]:
    """Those of `state_variables` that training leaves as they are."""
    changing = [*learnt_weights(model).values(), *model.length_statistics.weights]
    frozen = {id(each) for each in model.weights if keras.backend.is_float_dtype(each.dtype)}
    frozen -= set(map(id, changing))
    return {name: each for name, each in state_variables(model).items() if id(each) in frozen}


def state_variables(model: keras.Model) -> dict[str, keras.Variable]:
    """The weights, the random state and the optimizer's variables."""
    optimizer = inner_optimizer(model)
    inner = set(map(id, optimizer.variables))
    metrics = set(map(id, model.metrics_variables))
    return {
        **by_name("model", (v for v in model.variables if id(v) not in metrics)),
        **by_name("optimizer", optimizer.variables),
        **by_name(LOSS_SCALE, (v for v in model.optimizer.variables if id(v) not in inner)),
    }


def by_name(group: str, variables: Iterable[keras.Variable]) -> dict[str, keras.Variable]:
    """Gives names such as "optimizer.momentum.3".

    Whole paths would not do, since Keras numbers layers anew in each process.
    """
    seen: Counter[str] = Counter()
    named = {}
    for variable in {id(each): each for each in variables}.values():
        kind = variable.name.rsplit("_", 1)[-1]
        named[f"{group}.{kind}.{seen[kind]}"] = variable
        seen[kind] += 1
    return named


def values_of(variables: Mapping[str, keras.Variable]) -> Arrays:
    return {name: np.asarray(variable.numpy()) for name, variable in variables.items()}
