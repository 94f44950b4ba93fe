"""What Keras's `fit` and its relatives are given, checked and turned into what they take."""

import inspect
import random
from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any

import keras
import numpy as np

from keras_seq2seq.backend.base import BatchCallback
from keras_seq2seq.backend.current import backend
from keras_seq2seq.backend.keras_models import check_compiled
from keras_seq2seq.corpus.pairs import file_names, placed_pairs
from keras_seq2seq.data.batches import BATCH_TOKENS, MAX_SHAPES, Batches
from keras_seq2seq.data.dataset import epoch_after_epoch, pairs_of
from keras_seq2seq.data.encoded import EncodedPairs
from keras_seq2seq.data.pair_encoder import LengthLimits
from keras_seq2seq.errors import InputError, check_positive
from keras_seq2seq.models.array_checks import check_arrays
from keras_seq2seq.models.given_texts import is_texts, text_pairs
from keras_seq2seq.models.interface import manifest_of, network_of, record_training
from keras_seq2seq.models.stock_callbacks import fitted_callbacks, listed_callbacks
from keras_seq2seq.models.task import learn_task
from keras_seq2seq.runtime.provenance import Trained

Arguments = dict[str, Any]  # those that the caller gave, by name
_CHECKED_ROWS = 256


class ClosingCallback(BatchCallback):
    """Keras tells no callback when `fit` ends with an error. A `Seq2Seq` tells this kind."""

    def close(self) -> None:
        """Called last, however `fit` ends."""


def _prepared_by(prepare: Callable[[Any, Arguments], None], name: str) -> Callable[..., Any]:
    """Keras's method of that name, with its signature and help. `prepare` edits the arguments."""
    stock = getattr(keras.Model, name)

    @wraps(stock)
    def method(self: Any, *args: Any, **kwargs: Any) -> Any:
        call = inspect.signature(stock).bind(self, *args, **kwargs)
        prepare(self, call.arguments)
        try:
            with backend.looping(self):
                return getattr(super(Fitting, self), name)(*call.args[1:], **call.kwargs)
        finally:
            if name == "fit":  # which lends its callbacks to `evaluate`
                _close(call.arguments["callbacks"])

    return method


def _close(callbacks: Any) -> None:
    for each in listed_callbacks(callbacks):
        if isinstance(each, ClosingCallback):
            each.close()
        elif isinstance(each, keras.callbacks.CallbackList):
            _close(each)


def _fit(model: Any, given: Arguments) -> None:
    check_compiled(model, "fit")
    valid: Any = given.get("validation_data")
    size = given.get("batch_size")
    validates = valid is not None or bool(given.get("validation_split"))
    given["callbacks"] = fitted_callbacks(model, given.get("callbacks"), validates)

    unweighted = isinstance(valid, tuple | list) and len(valid) == 3 and valid[2] is None
    valid_pairs = text_pairs(*valid[:2]) if unweighted else text_pairs(valid)
    training = Trained()
    if (pairs := _take_pairs(given)) is not None:
        files = file_names(pairs)
        share = given.pop("validation_split", 0)
        if share and valid is None:
            pairs, valid_pairs = _split(pairs, share)
        training = Trained(files, len(pairs))
        seed = random.getrandbits(32) if given.pop("shuffle", True) else None
        given["x"] = epoch_after_epoch(_batches(model, pairs, given.pop("batch_size", None), seed))
    if valid_pairs is not None:
        size = given.pop("validation_batch_size", None) or size
        given["validation_data"] = epoch_after_epoch(_batches(model, valid_pairs, size))
    if encoded := pairs_of(given.get("x")):
        learn_task(model, encoded)
    _check_before_the_step(model, given)
    backend.prepare_fit(given)
    if not any(isinstance(each, ClosingCallback) for each in listed_callbacks(given["callbacks"])):
        record_training(model, training)  # a run's callback records more


def _evaluate(model: Any, given: Arguments) -> None:
    if (pairs := _take_pairs(given)) is not None:
        given["x"] = epoch_after_epoch(_batches(model, pairs, given.pop("batch_size", None)))


def _one_batch(model: Any, given: Arguments) -> None:
    if (pairs := _take_pairs(given)) is not None:
        batches = _batches(model, pairs, len(pairs), max_shapes=1)
        given["x"], given["y"], given["sample_weight"] = batches.at(0)


def _train_on_batch(model: Any, given: Arguments) -> None:
    _one_batch(model, given)
    _check_before_the_step(model, given)


def _check_before_the_step(model: Any, given: Arguments) -> None:
    """Does for the first rows of plain arrays what the step itself cannot."""
    if backend.checks_in_steps or given.get("y") is None or given.get("sample_weight") is not None:
        return
    x, y = given["x"], given["y"]
    arrays = keras.tree.flatten((x, y))
    if len(arrays) == len(model.inputs) + 1 and all(hasattr(each, "shape") for each in arrays):
        first = keras.tree.map_structure(lambda each: np.asarray(each[:_CHECKED_ROWS]), (x, y))
        check_arrays(network_of(model), *first)


def _predict(model: Any, given: Arguments) -> None:
    x = given["x"]
    if isinstance(x, str) or is_texts(x) or text_pairs(x) is not None:
        raise InputError(
            "predict gives the logits for arrays of (source ids, target ids). For texts, use "
            "model.generate(sources) or model.score(pairs)."
        )


class Fitting:
    """A mixin for a `Seq2Seq`. The loops themselves stay Keras's."""

    fit = _prepared_by(_fit, "fit")
    evaluate = _prepared_by(_evaluate, "evaluate")
    train_on_batch = _prepared_by(_train_on_batch, "train_on_batch")
    test_on_batch = _prepared_by(_one_batch, "test_on_batch")
    predict = _prepared_by(_predict, "predict")
    predict_on_batch = _prepared_by(_predict, "predict_on_batch")


def _take_pairs(given: Arguments) -> Sequence[Any] | None:
    """If the data is text, returns its pairs and leaves no `y`."""
    if given.pop("class_weight", None):
        raise InputError(
            "Keras's class_weight would take each row of target ids for one class. Give arrays of "
            "ids, and a sample_weight for each token."
        )
    pairs = text_pairs(given.get("x"), given.get("y"))
    if pairs is not None:
        if given.get("sample_weight") is not None:
            raise InputError(
                "sample_weight needs arrays of ids. With texts, repeat a pair instead."
            )
        given["y"] = None
    return pairs


def _split(pairs: Sequence[Any], share: float) -> tuple[Sequence[Any], Sequence[Any]]:
    """As in Keras, the last ones validate."""
    cut = int(len(pairs) * (1 - share))
    if not 0 < cut < len(pairs):
        raise InputError(
            f"validation_split={share} of {len(pairs):,} pairs leaves none to train or to validate."
        )
    return pairs[:cut], pairs[cut:]


def _batches(
    model: Any,
    pairs: Sequence[Any],
    batch_size: int | None,
    seed: int | None = None,
    max_shapes: int = MAX_SHAPES,
) -> Batches:
    """Those of `make_dataset` with its defaults, within the lengths that the model takes."""
    if model.tokenizer is None:
        raise InputError(
            "This model has no tokenizer, so it takes ids and not text: "
            "fit((source_ids, target_ids), target_ids)."
        )
    check_positive(batch_size=batch_size)
    limits = LengthLimits().within(manifest_of(model))
    encoded = EncodedPairs.encode(placed_pairs(pairs), model.tokenizer, limits)
    return Batches(encoded, BATCH_TOKENS, max_shapes, seed, batch_size=batch_size)
