"""Modules' data types, and their values as the keyspace holds them."""

from __future__ import annotations

import ctypes
import weakref
from collections import deque
from ctypes import c_int, c_uint64
from typing import Final

from keydbpy.datatypes.value import Opaque
from keydbpy.modules import turns
from keydbpy.modules.binding import invoke
from keydbpy.modules.context import Context
from keydbpy.modules.handles import Handle
from keydbpy.modules.host import HOST
from keydbpy.modules.roster import Module
from keydbpy.persistence.rdb.format import RdbError
from keydbpy.persistence.rdb.module_values import Field, type_id

# For a type that does not say.
_ASSUMED_BYTES: Final = 64
_METHODS: Final = (
    "version", "load", "save", "rewrite", "size", "digest", "free", "aux_load", "aux_save",
    "aux_triggers", "free_effort", "unlink", "copy", "defrag", "size2", "free_effort2", "unlink2",
    "copy2", "aux_save2",
)  # fmt: skip


class Methods(ctypes.Structure):
    """A type's callbacks, as a module lays them out. Each version added some at the end."""

    _fields_ = [(name, c_int if name == "aux_triggers" else c_uint64) for name in _METHODS]


class Stream(Handle):
    """The fields that a callback saves or loads."""

    def __init__(self, context: Context, fields: list[Field]) -> None:
        super().__init__()
        self.context: Final = context
        self.fields: Final = deque(fields)
        self.has_failed = False


class Digest(Handle):
    """The order within each sequence counts, and that of the sequences does not."""

    def __init__(self) -> None:
        super().__init__()
        self.sequences: Final[list[list[bytes]]] = [[]]


class ModuleType(Handle):
    def __init__(self, module: Module, name: str, version: int, methods: Methods) -> None:
        """Raises `ValueError` for a name or a version that a file cannot hold."""
        self.id: Final = type_id(name, version)
        super().__init__()
        self.module: Final = module
        self.name: Final = name
        self.version: Final = version
        self.methods: Final = methods

    def saved_by(self, function: int, argument: int) -> list[Field]:
        with turns.turn() as turn, Context(self.module) as context:
            stream = context.own(Stream(context, []))
            invoke(function, stream.number, argument)
        if turn.fault is not None:
            raise RdbError(f"the type {self.name} could not be saved: {turn.fault}")
        return list(stream.fields)

    def loaded_by(self, function: int, fields: list[Field], *arguments: int) -> tuple[int, str]:
        """What the callback returns, and what was wrong with its reading, if anything."""
        with turns.turn() as turn, Context(self.module) as context:
            stream = context.own(Stream(context, fields))
            result = invoke(function, stream.number, *arguments, returns=c_uint64)
        is_misread = stream.has_failed or len(stream.fields) > 0
        return result, turn.fault or ("its fields are not the expected ones" if is_misread else "")

    def load(self, version: int, fields: list[Field]) -> Body:
        pointer, problem = self.loaded_by(self.methods.load, fields, version)
        body = Body(self, pointer)
        if problem or not pointer:
            reason = problem or "see its lines in the log"
            raise RdbError(f"the module {self.module.name} refused a {self.name}: {reason}")
        return body


class _Remains(weakref.ref["Body"]):
    """Queued as its body goes, by C code alone.

    A destructor in Python would not do. Objects that other threads have dropped are freed between
    two of its steps, so after a flush it would run inside itself until the stack was full.
    """

    __slots__ = ("kind", "pointer")
    kind: ModuleType
    pointer: int

    def free(self) -> None:
        _unfreed.remove(self)
        if self.pointer and self.kind.methods.free:
            invoke(self.kind.methods.free, self.pointer)


# One for each value. A weak reference that nothing holds is never told.
_unfreed: Final[set[_Remains]] = set()


class Body:
    """A module's own object, which is freed some time after the last reference to this goes."""

    __slots__ = ("__weakref__", "_image", "_remains", "kind")

    def __init__(self, kind: ModuleType, pointer: int) -> None:
        self.kind: Final = kind
        self._image: weakref.ref[Image] | None = None
        self._remains: Final = _Remains(self, HOST.free_later)
        self._remains.kind, self._remains.pointer = kind, pointer
        _unfreed.add(self._remains)

    @property
    def pointer(self) -> int:
        return self._remains.pointer

    @pointer.setter
    def pointer(self, pointer: int) -> None:
        self._remains.pointer = pointer

    def image(self) -> Image:
        image = None if self._image is None else self._image()
        if image is None:
            image = Image(self)
            self._image = weakref.ref(image)
        return image

    def before_change(self) -> None:
        image = None if self._image is None else self._image()
        if image is not None:
            image.fields()
        self._image = None

    def size(self) -> int:
        methods = self.kind.methods
        with turns.turn():
            if methods.size2:
                return invoke(methods.size2, 0, self.pointer, 0, returns=c_uint64)
            if methods.size:
                return invoke(methods.size, self.pointer, returns=c_uint64)
        return _ASSUMED_BYTES


class Image:
    """A body as it was at one time. It is saved when it is asked for, or about to change."""

    def __init__(self, body: Body) -> None:
        self._content: Body | list[Field] = body

    def fields(self) -> list[Field]:
        with turns.turn():
            body = self._content
            if not isinstance(body, Body):
                return body
            fields = self._content = body.kind.saved_by(body.kind.methods.save, body.pointer)
            return fields

    def size(self) -> int:
        content = self._content
        if isinstance(content, Body):
            return content.size()
        return sum([len(held) if isinstance(held, bytes) else 8 for _, held in content])


class ModuleValue(Opaque):
    """A copy is an image, until a module asks for it. So making one runs no module code."""

    def __init__(self, kind: ModuleType, content: Body | Image) -> None:
        self.kind: Final = kind
        self._content = content

    def type_name(self) -> bytes:
        return self.kind.name.encode()

    def length(self) -> int:
        return 1

    def copy(self) -> ModuleValue:
        return ModuleValue(self.kind, self.image())

    def memory_usage(self) -> int:
        return self._content.size()

    def digest_parts(self) -> list[bytes]:
        if not self.kind.methods.digest:
            return [repr(field).encode() for field in self.image().fields()]
        with turns.turn(), Context(self.kind.module) as context:
            digest = context.own(Digest())
            invoke(self.kind.methods.digest, digest.number, self.body().pointer)
        return sorted([repr(sequence).encode() for sequence in digest.sequences])

    def image(self) -> Image:
        content = self._content
        return content.image() if isinstance(content, Body) else content

    def body(self) -> Body:
        """For a module to read or change."""
        if isinstance(self._content, Image):
            self._content = self.kind.load(self.kind.version, self._content.fields())
        self._content.before_change()
        return self._content
