"""The pickle in a PyTorch file, read as data: which part of which storage each tensor is.

`pickle.Unpickler` can be kept from importing, but a file can still make it set attributes on what
is allowed, and allocate as much as it says. So `pickletools` parses, and this follows the opcodes.
"""

import io
import pickletools
from dataclasses import dataclass
from functools import partial
from typing import Any

import ml_dtypes
import numpy as np

_MOST_DIMENSIONS = 32
_STORAGE_TYPES: dict[str, Any] = {
    "Double": np.float64,
    "Float": np.float32,
    "Half": np.float16,
    "BFloat16": ml_dtypes.bfloat16,
    "Long": np.int64,
    "Int": np.int32,
    "Short": np.int16,
    "Char": np.int8,
    "Byte": np.uint8,
    "Bool": np.bool_,
    "storage.Untyped": np.uint8,
}
_FLOAT8_TYPES = ("float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz")
_LITERALS = {
    *("BININT", "BININT1", "BININT2", "LONG1", "BINFLOAT"),
    *("BINUNICODE", "SHORT_BINUNICODE", "BINSTRING", "SHORT_BINSTRING"),
}
_CONSTANTS = {"NONE": None, "NEWTRUE": True, "NEWFALSE": False, "EMPTY_TUPLE": ()}


class NotAllowed(Exception):
    """The pickle names something that is not on the list. The argument is that name."""


@dataclass(frozen=True)
class Storage:
    key: str
    dtype: np.dtype
    count: int

    @property
    def nbytes(self) -> int:
        return self.count * self.dtype.itemsize


@dataclass(frozen=True)
class View:
    """A tensor. Its offset and strides count elements."""

    storage: Storage
    dtype: np.dtype
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]

    @property
    def span(self) -> int:
        """The elements from its first to its last."""
        steps = zip(self.shape, self.strides, strict=True)
        return 0 if 0 in self.shape else 1 + sum((size - 1) * stride for size, stride in steps)


def read_pickle(stream: io.BytesIO) -> tuple[Any, dict[str, Storage]]:
    """Returns the next pickle's value, with a `View` for each tensor, and its storages by key.

    A malformed one raises a ValueError, a TypeError or a LookupError.
    """
    machine = _Machine()
    for opcode, argument, _ in pickletools.genops(stream):
        machine.follow(opcode.name, argument)
    return machine.stack.pop(), machine.storages


def _tensor(
    storage: Any, offset: Any, shape: Any, strides: Any, *rest: Any, typed: bool = False
) -> View:
    """`rest` starts with requires_grad and the hooks. Then come a dtype, if `typed`, and flags."""
    dtype, flags = (rest[2], rest[3:]) if typed else (getattr(storage, "dtype", None), rest[2:])
    if not isinstance(storage, Storage) or not isinstance(dtype, np.dtype):
        raise ValueError("a tensor has no storage")
    if len(shape) != len(strides) or len(shape) > _MOST_DIMENSIONS:
        raise ValueError(f"a tensor has {len(shape)} sizes and {len(strides)} strides")
    if any(flags):
        raise ValueError("a tensor is marked as negated or conjugated")
    sizes, steps = tuple(map(_natural, shape)), tuple(map(_natural, strides))
    return View(storage, dtype, _natural(offset), sizes, steps)


def _natural(number: Any) -> int:
    if type(number) is not int or not 0 <= number < 2**48:
        raise ValueError("a size, a stride or an offset is not a number from 0 up")
    return number


_ALLOWED: dict[str, Any] = {
    "collections.OrderedDict": lambda: {},
    "torch._utils._rebuild_tensor": _tensor,
    "torch._utils._rebuild_tensor_v2": _tensor,
    "torch._utils._rebuild_tensor_v3": partial(_tensor, typed=True),
    "torch._utils._rebuild_parameter": lambda tensor, requires_grad, hooks: tensor,
    **{f"torch.{name}Storage": np.dtype(dtype) for name, dtype in _STORAGE_TYPES.items()},
    **{f"torch.{name}": np.dtype(getattr(ml_dtypes, name)) for name in _FLOAT8_TYPES},
}


class _Machine:
    def __init__(self) -> None:
        self.stack: list[Any] = []
        self.storages: dict[str, Storage] = {}
        self._marks: list[int] = []
        self._memo: dict[int, Any] = {}

    def follow(self, opcode: str, argument: Any) -> None:
        stack = self.stack
        match opcode:
            case "PROTO" | "FRAME" | "STOP":
                pass
            case _ if opcode in _LITERALS:
                stack.append(argument)
            case _ if opcode in _CONSTANTS:
                stack.append(_CONSTANTS[opcode])
            case "EMPTY_LIST":
                stack.append([])
            case "EMPTY_DICT":
                stack.append({})
            case "MARK":
                self._marks.append(len(stack))
            case "TUPLE":
                stack.append(self._pop_to_mark())
            case "TUPLE1" | "TUPLE2" | "TUPLE3":
                stack.append(self._pop(int(opcode[-1])))
            case "APPEND" | "APPENDS":
                items = self._pop(1) if opcode == "APPEND" else self._pop_to_mark()
                list.extend(stack[-1], items)
            case "SETITEM" | "SETITEMS":
                items = self._pop(2) if opcode == "SETITEM" else self._pop_to_mark()
                if not all(isinstance(key, str) for key in items[::2]):  # a tuple may hash for ever
                    raise ValueError("it has a key that is not a name")
                dict.update(stack[-1], zip(items[::2], items[1::2], strict=True))
            case "BINPUT" | "LONG_BINPUT" | "MEMOIZE":
                self._memo[len(self._memo) if argument is None else argument] = stack[-1]
            case "BINGET" | "LONG_BINGET":
                stack.append(self._memo[argument])
            case "GLOBAL":
                stack.append(self._find(argument.replace(" ", ".")))
            case "STACK_GLOBAL":
                stack.append(self._find(".".join(self._pop(2))))
            case "REDUCE":  # only _ALLOWED can have put a callable on the stack
                function, arguments = self._pop(2)
                stack.append(function(*arguments))
            case "BUILD":  # an object's attributes, such as a state dict's `_metadata`
                stack.pop()
            case "BINPERSID":
                stack.append(self._storage(stack.pop()))
            case _:
                raise ValueError(f"it has the pickle opcode {opcode}")

    def _storage(self, described: Any) -> Storage:
        match described:  # the legacy layout adds a None
            case ("storage", np.dtype() as dtype, str(key), _, size, *more) if more in ([], [None]):
                return self.storages.setdefault(key, Storage(key, dtype, _natural(size)))
        raise ValueError("it refers to something other than a storage")

    def _find(self, name: str) -> Any:
        if name not in _ALLOWED:
            raise NotAllowed(name)
        return _ALLOWED[name]

    def _pop(self, count: int) -> tuple[Any, ...]:
        return tuple(reversed([self.stack.pop() for _ in range(count)]))

    def _pop_to_mark(self) -> tuple[Any, ...]:
        return self._pop(len(self.stack) - self._marks.pop())
