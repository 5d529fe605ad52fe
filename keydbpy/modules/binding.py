"""Makes C functions of Python ones, from their annotations, and hands them to modules.

| Annotation | In C |
|---|---|
| `int`, `Int`, `Word` | `long long`; `int`; `uint64_t`, a size or an address |
| `float`, `Float` | `double`; `float` |
| `bytes`, `Buffer`, `String` | A C string; a pointer and a length; a module's string |
| A `Handle` class | Its opaque pointer. NULL is refused, unless the annotation allows `None` |
| `IntOut` and the like | A pointer to write through, which may be NULL |
| `Rest` | The variadic arguments |

A function that returns `None` gives the API's status: 0, or 1 if it raises. Any other then gives 0.
"""

import ctypes
from collections.abc import Callable
from ctypes import CFUNCTYPE, c_char_p, c_double, c_float, c_int, c_longlong, c_uint64, c_void_p
from functools import cache, partial
from types import NoneType, UnionType
from typing import Annotated, Any, Final, NamedTuple, TypeVar, get_args, get_origin, get_type_hints

from keydbpy.log import log
from keydbpy.modules import faults, native
from keydbpy.modules.faults import FaultError, RefusedError
from keydbpy.modules.handles import Handle, Text, resolve

F = TypeVar("F", bound=Callable[..., Any])

OK: Final = 0
_FAILED: Final = 1
_PREFIXES: Final = ("RedisModule_", "ValkeyModule_")


class Out:
    def __init__(self, c_type: Any, address: int) -> None:
        self._cell: Final = c_type.from_address(address) if address else c_type()

    def get(self) -> Any:
        return self._cell.value

    def put(self, value: float) -> None:
        self._cell.value = value


class Rest:
    def __init__(self, address: int) -> None:
        self._address: Final = address

    def word(self) -> int:
        return native.next_word(self._address)

    def formatted(self, pattern: bytes) -> bytes:
        return native.formatted(pattern, self._address)


class Passing(NamedTuple):
    """How a parameter arrives: as these C arguments, which `convert` is given."""

    c_types: tuple[Any, ...]
    convert: Callable[..., Any]


def read(address: int, size: int) -> bytes:
    return ctypes.string_at(address, size) if size else b""


def words_at(address: int, count: int) -> list[int]:
    return memoryview(read(address, 8 * count)).cast("Q").tolist()


def content_of(number: int) -> bytes:
    return resolve(Text, number).data


def lend(data: bytes | bytearray, length: Out) -> int:
    """A pointer that is good for as long as the caller keeps `data`."""
    length.put(len(data))
    return native.address_of(data)


Int = Annotated[int, Passing((c_int,), int)]
Word = Annotated[int, Passing((c_uint64,), int)]
Float = Annotated[float, Passing((c_float,), float)]
Buffer = Annotated[bytes, Passing((c_uint64, c_uint64), read)]
String = Annotated[bytes, Passing((c_uint64,), content_of)]
IntOut = Annotated[Out, Passing((c_uint64,), partial(Out, c_int))]
WordOut = Annotated[Out, Passing((c_uint64,), partial(Out, c_uint64))]
DoubleOut = Annotated[Out, Passing((c_uint64,), partial(Out, c_double))]

# Every function that this server has, by its name without a prefix.
FUNCTIONS: Final[dict[str, Callable[..., Any]]] = {}
_string_twins: Final[set[str]] = set()
# Those that a module has asked for, each with the callback that must outlive it.
_bound: Final[dict[str, tuple[int, object]]] = {}


def api(*names: str, as_string: str = "") -> Callable[[F], F]:
    """`as_string` names a twin that takes a `String` where this takes a `Buffer`."""

    def declare(function: F) -> F:
        FUNCTIONS.update(dict.fromkeys(names, function))
        if as_string:
            FUNCTIONS[as_string] = function
            _string_twins.add(as_string)
        return function

    return declare


def address_of_function(name: str) -> int:
    if name not in _bound:
        callback = _callback(name, FUNCTIONS.get(name, _lacking))
        address = native.adapted(name, c_void_p.from_buffer(callback).value or 0)
        _bound[name] = (native.allocators().get(name, address), callback)
    return _bound[name][0]


@api("GetApi")
def get_api(name: bytes, function: WordOut) -> None:
    """A module asks for every function in its header, so one that we lack fails only if called."""
    for prefix in _PREFIXES:
        if name.decode().startswith(prefix):
            function.put(address_of_function(name.decode().removeprefix(prefix)))
            return
    raise RefusedError


def _lacking() -> int:
    raise FaultError("is not available on this server")


def _callback(name: str, function: Callable[..., Any]) -> Any:
    hints = get_type_hints(function, include_extras=True)
    returns = hints.pop("return")
    is_twin = name in _string_twins
    passings = [_passing(String if is_twin and hint == Buffer else hint) for hint in hints.values()]
    failure = _FAILED if returns is NoneType else 0

    def call(*c_arguments: Any) -> Any:
        try:
            result = function(*_converted(passings, c_arguments))
            return result.number if isinstance(result, Handle) else result or 0
        except RefusedError as refusal:
            ctypes.set_errno(refusal.number)
        except FaultError as fault:
            faults.report(name, str(fault))
        except Exception:
            log.exception("internal error in the module API's %s", name)
            faults.report(name, "met an internal error")
        return failure

    result_type = c_double if returns is float else c_float if returns is Float else c_longlong
    c_types = [c_type for passing in passings for c_type in passing.c_types]
    return CFUNCTYPE(result_type, *c_types, use_errno=True)(call)


def _converted(passings: list[Passing], c_arguments: tuple[Any, ...]) -> list[Any]:
    arguments, start = [], 0
    for c_types, convert in passings:
        arguments.append(convert(*c_arguments[start : start + len(c_types)]))
        start += len(c_types)
    return arguments


def _passing(hint: Any) -> Passing:
    if get_origin(hint) is Annotated:
        passing: Passing = get_args(hint)[1]
        return passing
    if hint == bytes | None:
        return Passing((c_char_p,), lambda text: text)
    if isinstance(hint, UnionType):
        kind = get_args(hint)[0]
        return Passing((c_uint64,), lambda number: resolve(kind, number) if number else None)
    plain = {
        int: Passing((c_longlong,), int),
        float: Passing((c_double,), float),
        bytes: Passing((c_char_p,), _not_null),
        Rest: Passing((c_uint64,), Rest),
    }
    return plain.get(hint) or Passing((c_uint64,), partial(resolve, hint))


def _not_null(text: bytes | None) -> bytes:
    if text is None:
        raise RefusedError
    return text


def invoke(function: int, *arguments: int | bytes, returns: Any = c_int) -> int:
    """Call a module's function, in a turn. All of their arguments are integers or pointers."""
    words = [native.address_of(word) if isinstance(word, bytes) else word for word in arguments]
    return _callable(function, len(words), returns)(*words)


@cache
def _callable(function: int, count: int, returns: Any) -> Callable[..., int]:
    """Modules stay loaded, so the cache holds no more than the callbacks that they have."""
    return CFUNCTYPE(returns, *[c_uint64] * count)(function)
