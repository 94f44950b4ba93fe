"""Pairs that are already in memory. Frames and datasets are known by their methods."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from keras_seq2seq.corpus.columns import are_two_columns, flattened, usual_keys
from keras_seq2seq.errors import InputError

_INFINITE = -1  # tf.data.INFINITE_CARDINALITY


def checked_pairs(pairs: Iterable[Any]) -> Iterator[tuple[Any, Any]]:
    """Yields (source, target) from tuples, or from named rows whose direction is plain."""
    keys = None
    for number, row in enumerate(plain_rows(pairs), start=1):
        if isinstance(row, tuple | list) and len(row) == 2:
            yield row[0], row[1]
        elif isinstance(row, Mapping):
            fields = flattened(row)
            keys = keys or _required_keys(list(fields))
            for key in keys:
                if key not in fields:
                    raise InputError(f"Pair {number} has no {key!r}; got {row!r:.80}.")
            yield fields[keys[0]], fields[keys[1]]
        else:
            raise InputError(
                f"Pair {number} must be a (source, target) tuple; got {row!r:.80}. "
                "read_pairs(data, source=, target=) reads files and picks columns."
            )


def plain_rows(data: Any) -> Iterator[Any]:
    """The rows of a list, a pandas frame or a dataset, as Python values."""
    if hasattr(data, "as_numpy_iterator"):
        if data.cardinality() == _INFINITE:
            raise InputError("The tf.data.Dataset never ends. Pass it without repeat().")
        # from_tensor_slices(pairs) makes each pair an array of two strings.
        rows = (
            tuple(row) if _is_array_of_strings(row) and row.shape == (2,) else row
            for row in data.as_numpy_iterator()
        )
        return map(_decoded, rows)
    if hasattr(data, "itertuples"):
        names = [str(name) for name in data.columns]
        if len(set(names)) < len(names):
            raise InputError(f"The frame's columns need different names; got {names}.")
        values = data.itertuples(index=False, name=None)
        return (dict(zip(names, row, strict=True)) for row in values)
    if isinstance(data, Mapping):
        raise InputError(
            f"Expected rows of pairs; got a mapping with the keys {list(data)!r:.80}. "
            "Pass one split, such as data['train'], or zip(sources, targets)."
        )
    if not isinstance(data, Iterable) and not hasattr(data, "__getitem__"):
        raise InputError(f"Expected rows of pairs; got {data!r:.80}.")
    return iter(data)


def _required_keys(keys: Sequence[str]) -> tuple[str, str]:
    found = usual_keys(keys) or ((0, 1) if are_two_columns(keys) else None)
    if found is None:
        raise InputError(
            f"It is not clear which of {', '.join(keys)} are the source and the target. "
            "Pick them with read_pairs(data, source=, target=)."
        )
    return keys[found[0]], keys[found[1]]


def _is_array_of_strings(value: Any) -> bool:
    return bool(getattr(value, "dtype", None) == "object")


def _decoded(value: Any) -> Any:
    if isinstance(value, tuple):
        return tuple(map(_decoded, value))
    if isinstance(value, dict):
        return {key: _decoded(each) for key, each in value.items()}
    if _is_array_of_strings(value):
        raise InputError(
            "The tf.data.Dataset holds arrays of strings, but a pair is a tuple of two single "
            "strings. If it is batched, pass dataset.unbatch()."
        )
    try:
        return value.decode() if isinstance(value, bytes) else value
    except UnicodeDecodeError:
        raise InputError(f"The tf.data.Dataset holds {value!r:.80}, which is not UTF-8.") from None
