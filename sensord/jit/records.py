"""State that kernels keep: declared as a class, and stored as a NumPy structured array."""

from functools import cache
from typing import Any, get_args, get_type_hints

import numpy as np
from numpy.typing import NDArray

Records = NDArray[np.void]


def records(kind: type, count: int = 1) -> Records:
    """Return ``count`` zeroed records, with a field for each of the class's annotations.

    A field is a ``float``, an ``int``, a ``bool``, another such class, or an array declared as in
    ``Annotated[Floats, "f4", 16]``. A kernel annotates one record with the class itself.
    """
    return np.zeros(count, _dtype(kind))


@cache
def _dtype(kind: Any) -> Any:
    if get_args(kind):
        _, element, *shape = get_args(kind)
        return (element, *shape) if shape else element
    if kind in (float, int, bool):
        return kind
    hints = get_type_hints(kind, include_extras=True)
    fields = [(name, _dtype(hint)) for name, hint in hints.items()]
    return np.dtype((np.record, np.dtype(fields, align=True)))
