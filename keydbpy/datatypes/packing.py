"""The compact form of a small collection, and estimates of what a live one takes."""

import marshal
import sys
from typing import Any, Final

MAX_PACKED_ELEMENTS: Final = 64
MAX_PACKED_LENGTH: Final = 64
MEMORY_SAMPLES: Final = 5
# Later versions look for shared objects, which costs time and saves nothing here.
_MARSHAL_VERSION: Final = 2


def all_short(elements: list[bytes], limit: int = MAX_PACKED_LENGTH) -> bool:
    for element in elements:  # noqa: SIM110 (a generator is slow in compiled code)
        if len(element) > limit:
            return False
    return True


def pack(contents: Any) -> bytes:
    """For memory only: the format belongs to this interpreter."""
    return marshal.dumps(contents, _MARSHAL_VERSION)


def estimate(sample: list[bytes], count: int) -> int:
    """The bytes taken by `count` strings like those of `sample`."""
    if not sample:
        return 0
    return sum([sys.getsizeof(element) for element in sample]) * count // len(sample)
