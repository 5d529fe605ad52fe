"""The ordered dictionary that the API offers modules for their own use."""

import operator
from typing import Final

from sortedcontainers import SortedDict

from keydbpy.modules.binding import Buffer, IntOut, Word, WordOut, api, lend
from keydbpy.modules.context import Context, free_in, made_in
from keydbpy.modules.faults import RefusedError
from keydbpy.modules.handles import Handle, Text

_COMPARISONS: Final = {
    b"=": operator.eq, b"==": operator.eq, b"<": operator.lt, b"<=": operator.le,
    b">": operator.gt, b">=": operator.ge,
}  # fmt: skip


class Dictionary(Handle):
    def __init__(self) -> None:
        super().__init__()
        self.entries: Final[SortedDict[bytes, int]] = SortedDict()


class Place(Handle):
    """It remembers a key, so it stays good as the dictionary changes."""

    def __init__(self, dictionary: Dictionary) -> None:
        super().__init__()
        self.entries: Final = dictionary.entries
        # None past either end.
        self.key: bytes | None = None
        self._is_fresh = False

    def seek(self, how: bytes, key: bytes) -> None:
        left, right = self.entries.bisect_left(key), self.entries.bisect_right(key)
        exact = left if left < right else -1
        indexes = {
            b"^": 0, b"$": len(self.entries) - 1, b"=": exact, b"==": exact,
            b">=": left, b">": right, b"<=": right - 1, b"<": left - 1,
        }  # fmt: skip
        index = indexes.get(how, -1)
        self.key = self.entries.peekitem(index)[0] if 0 <= index < len(self.entries) else None
        self._is_fresh = True

    def step(self, how: bytes, pointer: WordOut) -> bytes:
        if self.key is not None and not (self._is_fresh and self.key in self.entries):
            self.seek(how, self.key)
        self._is_fresh = False
        if self.key is None:
            raise RefusedError
        pointer.put(self.entries[self.key])
        return self.key


@api("CreateDict")
def create(context: Context | None) -> Dictionary:
    return made_in(context, Dictionary())


@api("FreeDict")
def free(context: Context | None, dictionary: Dictionary) -> None:
    free_in(context, dictionary)


@api("DictSize")
def size(dictionary: Dictionary) -> int:
    return len(dictionary.entries)


@api("DictSetC", as_string="DictSet")
def add(dictionary: Dictionary, key: Buffer, pointer: Word) -> None:
    if key in dictionary.entries:
        raise RefusedError
    dictionary.entries[key] = pointer


@api("DictReplaceC", as_string="DictReplace")
def replace(dictionary: Dictionary, key: Buffer, pointer: Word) -> None:
    was_there = key in dictionary.entries
    dictionary.entries[key] = pointer
    # Redis's reports a replacement as it does a refusal.
    if was_there:
        raise RefusedError


@api("DictGetC", as_string="DictGet")
def get(dictionary: Dictionary, key: Buffer, is_missing: IntOut) -> int:
    is_missing.put(key not in dictionary.entries)
    return dictionary.entries.get(key, 0)


@api("DictDelC", as_string="DictDel")
def delete(dictionary: Dictionary, key: Buffer, old: WordOut) -> None:
    if key not in dictionary.entries:
        raise RefusedError
    old.put(dictionary.entries.pop(key))


@api("DictIteratorStartC")
def start(dictionary: Dictionary, how: bytes, key: Buffer) -> Place:
    place = Place(dictionary)
    place.seek(how, key)
    return place


@api("DictIteratorStart")
def start_at_string(dictionary: Dictionary, how: bytes, key: Text | None) -> Place:
    return start(dictionary, how, b"" if key is None else key.data)


@api("DictIteratorReseekC", as_string="DictIteratorReseek")
def reseek(place: Place, how: bytes, key: Buffer) -> bool:
    place.seek(how, key)
    return how in (b"^", b"$", *_COMPARISONS)


@api("DictIteratorStop")
def stop(place: Place) -> None:
    place.release()


@api("DictNextC")
def next_key(place: Place, length: WordOut, pointer: WordOut) -> int:
    return lend(place.step(b">", pointer), length)


@api("DictPrevC")
def previous_key(place: Place, length: WordOut, pointer: WordOut) -> int:
    return lend(place.step(b"<", pointer), length)


@api("DictNext")
def next_string(context: Context | None, place: Place, pointer: WordOut) -> Text:
    return made_in(context, Text(place.step(b">", pointer)))


@api("DictPrev")
def previous_string(context: Context | None, place: Place, pointer: WordOut) -> Text:
    return made_in(context, Text(place.step(b"<", pointer)))


@api("DictCompareC", as_string="DictCompare")
def compare(place: Place, how: bytes, key: Buffer) -> None:
    if place.key is None or how not in _COMPARISONS or not _COMPARISONS[how](place.key, key):
        raise RefusedError
