"""The one-shot jobs that failed. They have no key, but belong to a database and to its data."""

from itertools import islice
from typing import Final, NamedTuple

from sortedcontainers import SortedDict

from shards.native import Lock
from shards.routing import key_slot

# Beside the setting's bound on their number, as a job's arguments may be of any size.
MAX_BYTES: Final = 256 * 2**20


class DeadLetter(NamedTuple):
    name: bytes
    # The job, in its stored form.
    data: bytes
    tags: tuple[bytes, ...]


class _Shelf:
    """One database's letters."""

    def __init__(self) -> None:
        # By the order of their arrival on this node.
        self.letters: Final[SortedDict[int, DeadLetter]] = SortedDict()
        self.numbers: Final[dict[bytes, int]] = {}


class DeadLetters:
    """A name's letter is added and removed with that name's stripe held, as its key would be.

    The oldest make way for new ones, on each node by its own limit. `_mutex` guards everything,
    and nothing else is taken while it is held.
    """

    def __init__(self, by_slot: bool = False) -> None:
        """`by_slot` is for a cluster, which has one database."""
        self.count = 0
        # Pushed out by the limit, or by a later letter of the same name.
        self.dropped = 0
        self._limit = 0
        self._bytes = 0
        self._arrivals = 0
        self._mutex: Final = Lock()
        self._shelves: Final[dict[int, _Shelf]] = {}
        self._by_slot: Final[dict[int, set[bytes]] | None] = {} if by_slot else None

    def set_limit(self, limit: int) -> None:
        with self._mutex:
            self._limit = limit
            self._make_room()

    def add(self, db: int, letter: DeadLetter) -> None:
        with self._mutex:
            self.dropped += self._remove(db, letter.name)
            self._arrivals += 1
            if db not in self._shelves:
                self._shelves[db] = _Shelf()
            self._shelves[db].letters[self._arrivals] = letter
            self._shelves[db].numbers[letter.name] = self._arrivals
            if self._by_slot is not None:
                self._by_slot.setdefault(key_slot(letter.name), set()).add(letter.name)
            self.count += 1
            self._bytes += len(letter.name) + len(letter.data)
            self._make_room()

    def find(self, db: int, name: bytes) -> DeadLetter | None:
        with self._mutex:
            shelf = self._shelves.get(db)
            if shelf is None or name not in shelf.numbers:
                return None
            return shelf.letters[shelf.numbers[name]]

    def remove(self, db: int, name: bytes) -> bool:
        with self._mutex:
            return self._remove(db, name)

    def page(self, db: int, cursor: int, count: int) -> tuple[int, list[DeadLetter]]:
        """Oldest first, and the cursor to go on from, which is 0 at the end."""
        with self._mutex:
            shelf = self._shelves.get(db)
            if shelf is None:
                return 0, []
            numbers = list(islice(shelf.letters.irange(cursor), count + 1))
            following = numbers.pop() if len(numbers) > count else 0
            return following, [shelf.letters[number] for number in numbers]

    def names_in_slot(self, slot: int) -> list[bytes]:
        with self._mutex:
            return sorted(self._by_slot.get(slot, ())) if self._by_slot else []

    def slots(self) -> list[int]:
        with self._mutex:
            return list(self._by_slot or ())

    def counts(self) -> dict[int, int]:
        """By database."""
        with self._mutex:
            return {db: len(shelf.numbers) for db, shelf in self._shelves.items()}

    def all(self) -> list[tuple[int, DeadLetter]]:
        """Each with its database, oldest first."""
        with self._mutex:
            numbered = [
                (number, db, letter)
                for db, shelf in self._shelves.items()
                for number, letter in shelf.letters.items()
            ]
        return [(db, letter) for _, db, letter in sorted(numbered)]

    def clear(self, databases: list[int]) -> None:
        with self._mutex:
            if self._by_slot:
                self._by_slot.clear()
            for shelf in [self._shelves.pop(db) for db in databases if db in self._shelves]:
                self.count -= len(shelf.numbers)
                self._bytes -= sum(
                    [len(name) + len(data) for name, data, _ in shelf.letters.values()]
                )

    def swap(self, first: int, second: int) -> None:
        with self._mutex:
            moved = {second: self._shelves.pop(first, None), first: self._shelves.pop(second, None)}
            self._shelves.update({db: shelf for db, shelf in moved.items() if shelf is not None})

    def _remove(self, db: int, name: bytes) -> bool:
        shelf = self._shelves.get(db)
        if shelf is None or name not in shelf.numbers:
            return False
        letter = shelf.letters.pop(shelf.numbers.pop(name))
        if self._by_slot is not None:
            slot = key_slot(name)
            self._by_slot[slot].remove(name)
            if not self._by_slot[slot]:
                del self._by_slot[slot]
        self.count -= 1
        self._bytes -= len(name) + len(letter.data)
        if not shelf.numbers:
            del self._shelves[db]
        return True

    def _make_room(self) -> None:
        while self.count > self._limit or self._bytes > MAX_BYTES:
            heads = [(shelf.letters.peekitem(0), db) for db, shelf in self._shelves.items()]
            (_, letter), db = min(heads)
            self.dropped += self._remove(db, letter.name)
