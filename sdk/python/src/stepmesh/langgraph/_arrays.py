"""NumPy's arrays and scalars. NumPy is optional."""

import functools
import importlib
import importlib.util
import operator
from typing import Any

# It is imported now, since stored data never causes an import, and a node may import it only once it runs.
_numpy: Any = importlib.import_module("numpy") if importlib.util.find_spec("numpy") else None


def is_numpy(value: Any) -> bool:
    """A masked array does not count, since its mask would be lost."""
    return bool(_numpy) and isinstance(value, _numpy.ndarray | _numpy.generic) and not hasattr(value, "mask")


def as_python(value: Any) -> Any:
    """Turns one of NumPy's scalars into Python's, and leaves anything else as it is."""
    return value.item() if _numpy and isinstance(value, _numpy.generic) else value


def _items(array: Any) -> Any:
    """Returns nested lists that say all about the array's content, or None if Python's types cannot."""
    kind = array.dtype.kind
    size = array.dtype.itemsize
    if kind == "f" and size < 8:
        # A float32's 0.1 would otherwise be written as 0.10000000149011612.
        short = array.astype(str).astype(float)
        exact = _numpy.array_equal(short.astype(array.dtype), array, equal_nan=True)
        return (short if exact else array).tolist()
    return array.tolist() if kind in "biuSUO" or (kind == "f" and size == 8) else None


def write(value: Any) -> dict[str, Any]:
    """Returns the fields of its tagged form. `v` is also what clients see."""
    array = _numpy.asarray(value)
    if array.dtype.hasobject and array.dtype.kind != "O":
        raise ValueError(f"it holds a NumPy array of type {array.dtype}")
    fields = {"dtype": _numpy.lib.format.dtype_to_descr(array.dtype), "v": _items(array)}
    if isinstance(value, _numpy.ndarray):
        fields["shape"] = list(array.shape)
    if fields["v"] is None and array.dtype.kind != "O":
        fields["bytes"] = array.tobytes()
    if array.dtype.kind == "M":
        fields["v"] = array.astype("datetime64[us]").tolist()
    return fields


def read(fields: dict[str, Any]) -> Any:
    if not _numpy:
        raise ModuleNotFoundError("a stored value is NumPy's, which is not installed")
    dtype = _numpy.lib.format.descr_to_dtype(fields["dtype"])
    shape = fields.get("shape", [])
    if "bytes" in fields:
        array = _numpy.frombuffer(bytearray(fields["bytes"]), dtype).reshape(shape)
    elif dtype.kind == "O":
        # An item may itself be a list, so NumPy cannot tell the shape from the nesting.
        items = (functools.reduce(operator.getitem, index, fields["v"]) for index in _numpy.ndindex(*shape))
        array = _numpy.fromiter(items, dtype).reshape(shape)
    else:
        array = _numpy.array(fields["v"], dtype).reshape(shape)
    return array if "shape" in fields else array[()]
