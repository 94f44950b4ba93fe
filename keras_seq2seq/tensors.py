"""Names for annotations. Keras has no one type that covers symbolic and backend tensors."""

from typing import Any, TypeAlias

Tensor: TypeAlias = Any
Shape: TypeAlias = tuple[Any, ...]
