"""A dataset for the backends that have no `tf.data`, and what `tf.data` keeps to itself."""

from collections.abc import Callable, Iterator
from typing import Any

import keras
from keras.src.trainers.data_adapters.py_dataset_adapter import PyDatasetAdapter

# Called as a pass over a dataset begins. It returns that pass's batches, by index.
StartPass = Callable[[], Callable[[int], Any]]


class PassDataset(keras.utils.PyDataset):
    """Batches of NumPy arrays. A pass is a `for` loop, or as a rule an epoch of `fit`."""

    def __init__(self, start: StartPass, steps: int) -> None:
        super().__init__()
        self._start, self._steps = start, steps
        self._batch = start()

    def on_epoch_begin(self) -> None:
        self._batch = self._start()

    def __len__(self) -> int:
        return self._steps

    def __getitem__(self, index: int) -> Any:
        return self._batch(range(self._steps)[index])

    def __iter__(self) -> Iterator[Any]:
        return map(self._start(), range(self._steps))


class PassAdapter(PyDatasetAdapter):
    """Reads the dataset as `fit` reads TensorFlow's: in order, whatever `shuffle` says, and a pass
    at a time, whatever `steps_per_epoch` says.
    """

    def on_epoch_begin(self) -> None:
        """Keras's own refuses to go on after an epoch that was ended, as a resumed run's is."""

    def _get_iterator(self) -> Iterator[Any]:
        self.py_dataset.on_epoch_begin()
        yield from super()._get_iterator()


def derived_from(data: Any) -> Iterator[Any]:
    """The data itself, and every `tf.data.Dataset` that it reads."""
    yield data
    for each in (
        data._inputs() if hasattr(data, "element_spec") and hasattr(data, "_inputs") else ()
    ):
        yield from derived_from(each)
