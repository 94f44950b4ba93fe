"""Keras on PyTorch, which runs each step eagerly on one device."""

from contextlib import AbstractContextManager
from typing import Any

import keras
import torch

from keras_seq2seq.backend.base import Backend
from keras_seq2seq.errors import InputError
from keras_seq2seq.tensors import Tensor


class Torch(Backend):
    def check(self, holds: Tensor, message: str) -> None:
        if not holds.is_meta and not holds:  # Keras finds shapes with tensors that hold nothing
            raise InputError(message)

    def without_gradients(self) -> AbstractContextManager[Any]:
        return torch.no_grad()

    def first_steps(self, model: keras.Model) -> str:
        return "Starting"

    def _is_out_of_memory(self, error: Exception) -> bool:
        return isinstance(error, torch.OutOfMemoryError) or "can't allocate memory" in str(error)

    def accelerators(self) -> list[str]:
        device = keras.ops.zeros(()).device
        if device.type == "cuda":
            return [torch.cuda.get_device_name(device)]
        return [] if device.type == "cpu" else [device.type.upper()]
