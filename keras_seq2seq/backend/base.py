"""What the package asks of a Keras backend. The answers here suit one eager device."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import keras

from keras_seq2seq.backend.passes import PassAdapter, PassDataset, StartPass
from keras_seq2seq.errors import InputError
from keras_seq2seq.tensors import Tensor

Mean = Callable[[Sequence[float]], list[float]]


class Backend:
    can_search = False  # in this process; the search is written in TensorFlow's ops
    checks_in_steps = True  # whether `check` works on a step's tensors
    has_fast_bfloat16 = False  # compiled steps are over a third faster so than in float32

    # Data

    def dataset(self, start: StartPass, steps: int, specs: Any) -> Any:
        """For `fit`. `specs` has a batch's structure, with a `keras.KerasTensor` for each array."""
        return PassDataset(start, steps)

    def prepare_fit(self, given: dict[str, Any]) -> None:
        """Edits `fit`'s arguments, if they hold such a dataset."""
        if isinstance(given.get("x"), PassDataset) and given.get("y") is None:
            given["x"] = PassAdapter(given["x"])

    # A step

    def check(self, holds: Tensor, message: str) -> None:
        """Stops a training step with that message unless the scalar is true."""
        raise NotImplementedError

    def restore_mask(self, logits: Tensor, mask: Tensor) -> None:
        """Gives back the Keras mask, if the step has lost it since the forward pass."""

    def without_gradients(self) -> AbstractContextManager[Any]:
        return nullcontext()

    def jit_compile(self, model: keras.Model, pays: bool) -> bool | str:
        """For `compile`. `pays` says whether the training is long enough to repay compiling."""
        return "auto"

    def speed_up_bfloat16(self) -> None:
        """May set `has_fast_bfloat16`. Call it before anything is compiled."""

    def first_steps(self, model: keras.Model) -> str:
        """Tells the user what a compiled model does before it is at full speed."""
        return f"Compiling{' with XLA' * model.jit_compile}, so the first steps are slow"

    # While `fit` runs

    def looping(self, model: keras.Model) -> AbstractContextManager[Any]:
        """Surrounds `fit`, `evaluate` and their relatives."""
        return nullcontext()

    def attach_state(self, model: keras.Model) -> None:
        """Call it between two steps, before the model's variables are read or written."""

    def metric_value(self, model: keras.Model, variable: keras.Variable) -> float:
        """Reads a metric's scalar between two steps, without `attach_state`."""
        return float(variable.numpy())

    @contextmanager
    def explaining_errors(self) -> Iterator[None]:
        """Turns failures that a user can mend into messages that say how."""
        try:
            yield
        except Exception as error:
            if self._is_out_of_memory(error):
                raise InputError(
                    "Memory ran out. Lower --batch-tokens, and --accumulate instead."
                ) from error
            raise

    def _is_out_of_memory(self, error: Exception) -> bool:
        raise NotImplementedError

    # Several devices

    def accelerators(self) -> list[str]:
        """The name of each GPU or TPU core that `use_all_devices` trains on."""
        return []

    def use_all_devices(self) -> AbstractContextManager[Any]:
        """A model that is made inside trains on every accelerator. Call it before any op."""
        return nullcontext()

    def scope_of(self, model: keras.Model) -> AbstractContextManager[Any]:
        """Variables that are made inside live where the model's do."""
        return nullcontext()

    def mean_over_workers(self, model: keras.Model) -> Mean:
        """The function waits for every process that trains the model."""
        return list


class BatchCallback(keras.callbacks.Callback):
    """Its `model` may lack its variables between two steps, until `attach_state` is called.

    On JAX, Keras's own property puts them all back whenever it is read, which costs milliseconds.
    """

    @property
    def model(self) -> Any:
        return self._model
