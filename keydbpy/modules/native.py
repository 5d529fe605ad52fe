"""What ctypes cannot do for a module. `native.pyx` takes this module's place when compiled.

Without it no module is loaded, so these only document it.
"""

from typing import Final

IS_COMPILED: Final[bool] = False


def allocators() -> dict[str, int]:
    """The address of each API function that is all C, by its name."""
    raise NotImplementedError


def adapted(name: str, target: int) -> int:
    """The address that a module gets for an API function, given that of its callback.

    A variadic function's callback gets the address of its `va_list` last. A `long double`, passed
    or returned, is an address too. Any other function needs no adapter.
    """
    raise NotImplementedError


def address_of(data: bytes | bytearray) -> int:
    """Of its first byte. A zero follows its last."""
    raise NotImplementedError


def next_word(arguments: int) -> int:
    """Take a pointer, a size or a `long long` from a `va_list`, as an unsigned number."""
    raise NotImplementedError


def formatted(pattern: bytes, arguments: int) -> bytes:
    """As `vprintf` would print it."""
    raise NotImplementedError


def long_double_text(pattern: bytes, address: int) -> bytes:
    raise NotImplementedError


def parse_long_double(text: bytes, address: int) -> bool:
    raise NotImplementedError


def allocate(size: int) -> int:
    """A block that a module may `Free`."""
    raise NotImplementedError


def release(address: int) -> None:
    raise NotImplementedError
