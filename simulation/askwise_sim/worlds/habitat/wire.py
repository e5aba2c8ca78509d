"""Messages between Askwise and its Habitat process: a line of JSON, then the bytes of the arrays that it lists.

Habitat's interpreter imports this too, so it keeps to Python 3.9, NumPy and the standard library.
"""

from __future__ import annotations

import json
import math
from typing import IO, Any

import numpy as np


def send(stream: IO[bytes], fields: dict[str, Any]) -> None:
    """Send one message, whose fields are JSON values or NumPy arrays."""
    arrays = {name: value for name, value in fields.items() if isinstance(value, np.ndarray)}
    plain = {name: value for name, value in fields.items() if name not in arrays}
    layout = {name: (value.dtype.str, value.shape) for name, value in arrays.items()}
    stream.write(b"".join([json.dumps([plain, layout]).encode(), b"\n", *(a.tobytes() for a in arrays.values())]))
    stream.flush()


def receive(stream: IO[bytes]) -> dict[str, Any]:
    """Read one message. Raises `EOFError` if the other side has gone."""
    line = stream.readline()
    if not line.endswith(b"\n"):
        raise EOFError
    fields, layout = json.loads(line)
    for name, (dtype, shape) in layout.items():
        size = math.prod(shape) * np.dtype(dtype).itemsize
        data = stream.read(size)
        if len(data) < size:
            raise EOFError
        fields[name] = np.frombuffer(data, dtype).reshape(shape)
    return fields
