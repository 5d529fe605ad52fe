# cython: cdivision=True
"""The compiled twin of `nodes.py`, which documents the format and each operation."""

cimport cython
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from libc.stdint cimport UINT32_MAX, int64_t, uint64_t
from libc.string cimport memcpy

from keydbpy.datatypes.listpack cimport (
    END_MARK, HEADER_SIZE, UNCOUNTED, Item, after_item, checked_end, element_of, item_at, item_of,
    little_endian, put_item, put_little_endian, same_item, stored_size,
)
from keydbpy.datatypes.streams.ids cimport make_id, parts_of
from shards.heap cimport heap_free, heap_realloc

from keydbpy.datatypes import listpack

cdef enum:
    DELETED = 1
    SAME_NAMES = 2
    FRAME = 11
    MAX_SIZE = 1 << 30
    # More than a listpack's header, counts and end can take.
    WIDEST_FRAME = 32

# Reads bytes from outside. `at` is NULL once they have proved to be damaged.
ctypedef struct Checker:
    const uint8_t* at
    const uint8_t* limit
    size_t items

Entry = tuple


@cython.final
cdef class Node:
    def __dealloc__(self):
        heap_free(self._bytes)

    cpdef base(self):
        return make_id(self._base.ms, self._base.sequence)

    cpdef first_id(self):
        cdef Cursor cursor = before_first(self)
        if not self._next_live(&cursor):
            raise IndexError
        return make_id(cursor.id.ms, cursor.id.sequence)

    cpdef top_id(self):
        return make_id(self._top.ms, self._top.sequence)

    def end_id(self):
        cdef Id highest = self._top
        cdef Cursor cursor
        cursor.end = <uint8_t*>after_items(self._bytes, self._name_count + 2)
        while self._deleted and cursor.end < self._bytes + self._size:
            cursor = self._entry_at(cursor.end)
            if is_below(highest, cursor.id):
                highest = cursor.id
        return make_id(highest.ms, highest.sequence)

    def size(self):
        return FRAME + self._size

    cpdef Node copy(self):
        cdef Node twin = Node.__new__(Node)
        memcpy(twin._grow(self._size), self._bytes, self._size)
        twin._base, twin._top, twin._head = self._base, self._top, self._head
        twin.length, twin._deleted = self.length, self._deleted
        twin._items, twin._name_count = self._items, self._name_count
        return twin

    cpdef bint has_room(self, list fields, Py_ssize_t max_entries, size_t max_bytes) except -1:
        cdef size_t size = FRAME + self._size
        if 0 < max_entries <= <Py_ssize_t>self.length + self._deleted:
            return False
        for field in fields:
            size += len(<bytes?>field)
        return size < MAX_SIZE and (max_bytes == 0 or size < max_bytes)

    cpdef append(self, entry_id, list fields):
        cdef Id parts = parts_of(entry_id)
        cdef bint same = self._has_names(fields)
        cdef Py_ssize_t pairs = len(fields) // 2, heads = 3 if same else 4, index
        cdef Py_ssize_t step = 2 if same else 1
        cdef Item[4] head = [
            Item(NULL, SAME_NAMES if same else 0),
            Item(NULL, <int64_t>(parts.ms - self._base.ms)),
            Item(NULL, <int64_t>(parts.sequence - self._base.sequence)),
            Item(NULL, pairs),
        ]
        cdef Item tail = Item(NULL, heads + (pairs if same else 2 * pairs))
        cdef size_t size = stored_size(tail)
        for index in range(heads):
            size += stored_size(head[index])
        for index in range(tail.number - heads):
            size += stored_size(item_of(<bytes?>fields[index * step + same]))
        cdef uint8_t* at = self._grow(size)
        for index in range(heads):
            at = put_item(at, head[index])
        for index in range(tail.number - heads):
            at = put_item(at, item_of(<bytes>fields[index * step + same]))
        put_item(at, tail)
        self._top = parts
        self._items += tail.number + 1
        self.length += 1

    cpdef read(self, list found, low, high, Py_ssize_t count, bint reverse):
        cdef Id lowest = parts_of(low), highest = parts_of(high)
        cdef Cursor cursor = before_first(self)
        cdef Py_ssize_t start = len(found), skipped = 0
        if reverse:
            # Entries can only be read forwards, so it first finds how many to pass over.
            skipped = start - count
            while self._next_live(&cursor) and not is_below(highest, cursor.id):
                skipped += not is_below(cursor.id, lowest)
            cursor = before_first(self)
        while len(found) < count and self._next_live(&cursor) and not is_below(highest, cursor.id):
            if not is_below(cursor.id, lowest):
                skipped -= 1
                if skipped < 0:
                    found.append(self._entry(&cursor))
        if reverse:
            found[start:] = found[start:][::-1]

    def count_below(self, limit):
        cdef Id parts = parts_of(limit)
        cdef Cursor cursor = before_first(self)
        cdef Py_ssize_t count = 0
        while self._next_live(&cursor) and is_below(cursor.id, parts):
            count += 1
        return count

    cpdef delete(self, low, Py_ssize_t count):
        cdef Id lowest = parts_of(low), kept = self._base
        cdef Cursor cursor = before_first(self)
        while count > 0 and self._next_live(&cursor):
            if is_below(cursor.id, lowest):
                kept = cursor.id
                continue
            cursor.flags[0] |= DELETED
            self.length -= 1
            self._deleted += 1
            count -= 1
            if not is_below(cursor.id, self._top):
                self._top = kept
        cursor = before_first(self)
        self._head = cursor.flags - self._bytes if self._next_live(&cursor) else self._size

    def dump(self):
        cdef Item live = Item(NULL, self.length), deleted = Item(NULL, self._deleted)
        cdef size_t size = HEADER_SIZE + stored_size(live) + stored_size(deleted) + self._size + 1
        data = PyBytes_FromStringAndSize(NULL, size)
        cdef uint8_t* at = <uint8_t*>PyBytes_AS_STRING(data)
        put_little_endian(at, size, 4)
        put_little_endian(at + 4, min(self._items, <uint32_t>UNCOUNTED), 2)
        at[size - 1] = END_MARK
        memcpy(put_item(put_item(at + HEADER_SIZE, live), deleted), self._bytes, self._size)
        return data

    cdef inline Cursor _entry_at(self, uint8_t* at) noexcept:
        cdef Cursor cursor
        # The flags are one byte and its back.
        cdef const uint8_t* ms = at + 2
        cdef const uint8_t* sequence = after_item(ms)
        cdef size_t items = self._name_count
        cursor.flags = at
        cursor.id = offset_by(self._base, item_at(ms).number, item_at(sequence).number)
        cursor.fields = after_item(sequence)
        cursor.field_count = self._name_count
        if not at[0] & SAME_NAMES:
            cursor.field_count = item_at(cursor.fields).number
            cursor.fields = after_item(cursor.fields)
            items = 2 * cursor.field_count
        cursor.end = <uint8_t*>after_items(cursor.fields, items + 1)
        return cursor

    cdef inline bint _next_live(self, Cursor* cursor) noexcept:
        while cursor.end < self._bytes + self._size:
            cursor[0] = self._entry_at(cursor.end)
            if not cursor.flags[0] & DELETED:
                return True
        return False

    cdef tuple _entry(self, Cursor* cursor):
        cdef const uint8_t* name = after_item(self._bytes)
        cdef const uint8_t* at = cursor.fields
        cdef list fields = []
        for _ in range(cursor.field_count):
            if cursor.flags[0] & SAME_NAMES:
                fields.append(element_of(item_at(name)))
                name = after_item(name)
            else:
                fields.append(element_of(item_at(at)))
                at = after_item(at)
            fields.append(element_of(item_at(at)))
            at = after_item(at)
        return make_id(cursor.id.ms, cursor.id.sequence), fields

    cdef bint _has_names(self, list fields) except -1:
        cdef const uint8_t* name = self._bytes
        cdef Py_ssize_t index
        if len(fields) != 2 * <Py_ssize_t>self._name_count:
            return False
        for index in range(self._name_count):
            name = after_item(name)
            if not same_item(item_at(name), item_of(<bytes?>fields[2 * index])):
                return False
        return True

    cdef uint8_t* _grow(self, size_t more) except NULL:
        """Returns the new bytes, for the caller to fill."""
        cdef void* grown = NULL
        if self._size + more <= UINT32_MAX - WIDEST_FRAME:
            grown = heap_realloc(self._bytes, self._size + more)
        if grown == NULL:
            raise MemoryError
        self._bytes = <uint8_t*>grown
        self._size += more
        return self._bytes + self._size - more

    cdef bint _load(self, bytes data) except -1:
        """False unless `data` is a whole node, with Redis's backs, integers and one-byte flags."""
        cdef const uint8_t* start = <uint8_t*>PyBytes_AS_STRING(data)
        cdef Checker checker = Checker(start + HEADER_SIZE, start + len(data) - 1, 0)
        cdef const uint8_t* entry
        cdef int64_t live = 0, deleted = 0, ms, flags, first_item
        cdef Id parts, top = self._base
        if len(data) <= HEADER_SIZE or little_endian(start, 4) != len(data):
            return False
        cdef int64_t claimed_live = take_integer(&checker), claimed_deleted = take_integer(&checker)
        cdef const uint8_t* body = checker.at
        cdef int64_t names = take_integer(&checker)
        pass_over(&checker, names, 1)
        if take_integer(&checker) != 0:
            return False
        cdef const uint8_t* head = checker.limit
        while checker.at != NULL and checker.at < checker.limit:
            entry, first_item = checker.at, checker.items
            flags = take_integer(&checker)
            ms = take_integer(&checker)
            parts = offset_by(self._base, ms, take_integer(&checker))
            if flags & SAME_NAMES:
                pass_over(&checker, names, 1)
            else:
                pass_over(&checker, take_integer(&checker), 2)
            first_item += take_integer(&checker)
            if entry[0] > DELETED | SAME_NAMES or first_item + 1 != checker.items:
                return False
            if flags & DELETED:
                deleted += 1
                continue
            if is_below(parts, top) or (live and not is_below(top, parts)):
                return False
            top, head = parts, head if live else entry
            live += 1
        if checker.at == NULL or checker.limit[0] != END_MARK:
            return False
        if little_endian(start + 4, 2) not in (checker.items, UNCOUNTED):
            return False
        if live != claimed_live or deleted != claimed_deleted:
            return False
        memcpy(self._grow(checker.limit - body), body, checker.limit - body)
        self._top, self._head, self.length, self._deleted = top, head - body, live, deleted
        self._items, self._name_count = checker.items, names
        return True


cpdef Node new_node(entry_id, list fields):
    cdef Node node = Node.__new__(Node)
    cdef Item count = Item(NULL, len(fields) // 2), zero = Item(NULL, 0), name
    cdef Py_ssize_t index
    put_item(node._grow(stored_size(count)), count)
    for index in range(count.number):
        name = item_of(<bytes?>fields[2 * index])
        put_item(node._grow(stored_size(name)), name)
    put_item(node._grow(stored_size(zero)), zero)
    node._base = parts_of(entry_id)
    node._head, node._name_count, node._items = node._size, count.number, count.number + 4
    node.append(entry_id, fields)
    return node


def load_node(base, bytes data not None):
    cdef Node node = Node.__new__(Node)
    node._base = parts_of(base)
    # Other writers may spell an item in another way.
    if not node._load(data) and not node._load(listpack.pack(listpack.unpack(data))):
        raise ValueError("a stream's node is damaged")
    return node


cdef inline Cursor before_first(Node node) noexcept:
    return Cursor(NULL, NULL, node._bytes + node._head, 0, node._base)


cdef inline bint is_below(Id one, Id other) noexcept:
    return one.ms < other.ms or (one.ms == other.ms and one.sequence < other.sequence)


cdef inline Id offset_by(Id base, int64_t ms, int64_t sequence) noexcept:
    return Id(base.ms + <uint64_t>ms, base.sequence + <uint64_t>sequence)


cdef inline const uint8_t* after_items(const uint8_t* at, size_t count) noexcept:
    for _ in range(count):
        at = after_item(at)
    return at


cdef inline void pass_over(Checker* checker, int64_t groups, int group_size) noexcept:
    """There must be at least one group."""
    if not 0 < groups <= UINT32_MAX:
        checker.at = NULL
        return
    for _ in range(groups * group_size):
        if checker.at == NULL:
            return
        checker.at = checked_end(checker.at, checker.limit)
        checker.items += 1


cdef inline int64_t take_integer(Checker* checker) noexcept:
    cdef const uint8_t* at = checker.at
    checker.at = NULL if at == NULL else checked_end(at, checker.limit)
    checker.items += 1
    if checker.at == NULL:
        return 0
    if at[0] < 0x80:
        return at[0]
    cdef Item item = item_at(at)
    if item.text != NULL:
        checker.at = NULL
    return item.number
