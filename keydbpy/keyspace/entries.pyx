# cython: cdivision=True
"""The compiled twin of `entries.py`, which documents each operation.

An *entry* is one block that holds a key and only those parts that the key has. A *segment* is a
small open hash table of entries, sorted by position, so it can be rebuilt at any size in one pass.
A full one splits in two, and the *directory* finds it by a position's leading bits. So nothing
grows by more than a few kilobytes at once, and a look-up misses the cache twice: slot and entry.

The entry of a small collection holds its *bare* block, and has an object only while it is *open*:
from its use until the table's next use of another.
"""

cimport cython
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_CheckExact, PyBytes_FromStringAndSize
from cpython.object cimport PyTypeObject, visitproc
from cpython.ref cimport Py_XDECREF, Py_XINCREF, PyObject
from cpython.tuple cimport PyTuple_GET_ITEM
from libc.stdint cimport INT64_MAX, UINT8_MAX, UINT32_MAX
from libc.string cimport memcmp, memcpy, memmove, memset
from keydbpy.datatypes.compact cimport Compact
from shards.heap cimport heap_alloc, heap_free, heap_size

from sys import getsizeof

from keydbpy.datatypes.hashes import Hash
from keydbpy.datatypes.lists import List
from keydbpy.datatypes.sets import Set
from keydbpy.datatypes.sorted_sets import SortedSet

cdef extern from *:
    """
    static inline int take_over(PyObject* value) {
        if (Py_REFCNT(value) != 1) return 0;
    #ifdef Py_GIL_DISABLED
        if (!_Py_IsOwnedByCurrentThread(value)) {
            value->ob_tid = _Py_ThreadId();
            value->ob_ref_local = 1;
            value->ob_ref_shared = 0;
        }
    #endif
        return 1;
    }
    """
    # Whether the caller's is the only reference to a `Compact`, which has no weak ones. It then
    # belongs to this thread, which counts its references without atomic operations.
    bint take_over(PyObject* value)
    void __builtin_prefetch(const void*)

cdef enum:
    # An entry's parts, in the order of their words. The bits from 64 up are spare: a version
    # stamp or a place on disk would be one more part.
    DEADLINE = 1
    MEMBER_DEADLINE = 2
    OBJECT = 4  # The value, unless it is a string that follows the key.
    LONG_KEY = 8  # The key's size.
    # These have no word.
    NOTED = 16  # `usage` is a note, not a time.
    LONG_STRING = 32  # The seventeenth bit of the string's size.

cdef enum:
    NONE = -1
    KEEP = -2
    POSITION_BITS = 31
    MOST_IN_SEGMENT = 512
    DEEPEST = 24
    # Slots after the last home, for the entries that spill over.
    SPARE_SLOTS = 4
    # What an entry's slot takes at the mean load.
    SLOT_SHARE = 24
    SEGMENTS_AT_ONCE = 64
    CACHE_LINE = 64
    # These bits of a bare block's address say what kind of value it is. An object's are 0.
    KIND = 7
    KINDS = 4
    # A longer one stays an object, which costs nothing to read, and which Python's allocator
    # gives pages of its own.
    LONGEST_STRING = 128 * 1024 - 1
    # A slot counts seconds from here. Deadlines before then, or after 2091, are read more often.
    EPOCH = 1_700_000_000

# Which entries a walk meets.
cdef enum Sort:
    ANY, TIMED, MARKED

cdef extern from *:
    const i64 END "((int64_t)1 << 31)"
    # The position in a slot that is free, and the `due_second` of one with no deadline.
    const uint32_t FREE "UINT32_MAX"
    const uint32_t NEVER "INT32_MAX"

POSITIONS = END
KEEP_DEADLINE = KEEP
FAR_FUTURE = INT64_MAX

# An empty value of each kind, from 1 on.
cdef tuple empty_values = (None, Hash(), List(), Set(), SortedSet())

# An entry, taken apart.
cdef struct Facts:
    i64 deadline, member_deadline
    PyObject* boxed
    const char* string
    # Of the string, or for an object, its `squeezed` measure.
    uint32_t value_size


cpdef i64 position_of(bytes key) except -1:
    return position(key)


@cython.final
cdef class Account:
    pass


cdef class Entries:
    def __cinit__(self):
        self.soonest = INT64_MAX

    def __dealloc__(self):
        while free_segment(self):
            pass

    cpdef stored(self, bytes key, i64 used_at=0):
        cdef Entry* entry = entry_for(self, key)
        if entry == NULL:
            return None
        if used_at:
            note_use(entry, used_at)
        if entry.parts & OBJECT:
            return <object>opened(self, entry)
        return PyBytes_FromStringAndSize(key_text(entry) + len(key), value_size(entry))

    cpdef bint has(self, bytes key) except -1:
        return find(self, key) != NULL

    cpdef i64 deadline(self, bytes key) except? -2:
        cdef Entry* entry = entry_for(self, key) if self.deadline_count else NULL
        return NONE if entry == NULL else time_of(entry, DEADLINE)

    cpdef i64 member_deadline(self, bytes key) except? -2:
        cdef Entry* entry = entry_for(self, key) if self.member_deadline_count else NULL
        return NONE if entry == NULL else time_of(entry, MEMBER_DEADLINE)

    cpdef bint is_past(self, bytes key, i64 now) except -1:
        return self.soonest < now and NONE < self.deadline(key) < now

    cpdef store(self, bytes key, value, i64 deadline, i64 member_deadline, i64 used_at=0):
        cdef Slot* slot = find(self, key)
        cdef Facts facts = Facts(max(deadline, NONE), member_deadline, NULL, NULL, 0)
        if PyBytes_CheckExact(value) and len(<bytes>value) <= LONGEST_STRING:
            facts.string, facts.value_size = PyBytes_AS_STRING(value), len(<bytes>value)
        else:
            facts.boxed = <PyObject*>value
            if isinstance(value, (bytes, bytearray)):
                facts.value_size = squeezed(getsizeof(value))
        old = None
        if slot == NULL:
            slot = add(self, key, &facts)
        else:
            if deadline == KEEP:
                facts.deadline = time_of(slot.entry, DEADLINE)
            old = value_or_empty(slot.entry)
            rewrite(self, slot, key, &facts)
        if used_at:
            note_use(slot.entry, used_at)
        if facts.boxed != NULL:
            segment_at(self, slot.position).has_objects = True
            opened(self, slot.entry)
        return old

    cpdef store_deadlines(self, bytes key, i64 deadline, i64 member_deadline):
        cdef Slot* slot = find(self, key)
        cdef Facts facts
        if slot != NULL:
            if deadline == NONE and member_deadline == KEEP:
                drop_deadline(self, slot, DEADLINE)
                return
            if member_deadline == NONE and deadline == KEEP:
                drop_deadline(self, slot, MEMBER_DEADLINE)
                return
            facts = facts_of(slot.entry)
            if deadline != KEEP:
                facts.deadline = deadline
            if member_deadline != KEEP:
                facts.member_deadline = member_deadline
            rewrite(self, slot, key, &facts)

    cpdef discard(self, bytes key):
        cdef Slot* slot = find(self, key)
        cdef Entry* entry
        if slot == NULL:
            return None
        entry = slot.entry
        old = value_or_empty(entry)
        count_entry(self, entry, -1)
        self.size -= 1
        if self._open == entry:
            self._open = NULL
        vacate(segment_at(self, slot.position), slot)
        free_entry(entry)
        if self.size == 0:
            free_directory(self)
        return old

    cpdef touch(self, bytes key, i64 unix_seconds):
        cdef Entry* entry = entry_for(self, key)
        if entry != NULL:
            note_use(entry, unix_seconds)

    cpdef i64 last_used(self, bytes key) except -1:
        cdef Entry* entry = entry_for(self, key)
        return 0 if entry == NULL or entry.parts & NOTED else entry.usage

    cpdef set_note(self, bytes key, i64 note):
        cdef Entry* entry = entry_for(self, key)
        if entry != NULL:
            entry.usage = note
            entry.parts |= NOTED

    cpdef i64 note(self, bytes key) except -1:
        cdef Entry* entry = entry_for(self, key)
        return entry.usage if entry != NULL and entry.parts & NOTED else 0

    cpdef set_mark(self, bytes key, bint marked):
        cdef Slot* slot = find(self, key)
        if slot != NULL:
            slot.marked = marked
            segment_at(self, slot.position).has_marks |= marked

    cpdef bint is_marked(self, bytes key) except -1:
        cdef Slot* slot = find(self, key)
        return slot != NULL and slot.marked

    cpdef list marked_keys(self, i64 start, Py_ssize_t count):
        cdef Walk walk = walk_from(self, start)
        cdef list found = []
        cdef i64 stop = END
        while advance(self, &walk, stop, MARKED):
            found.append(key_of(walk.slot.entry))
            if len(found) >= count:
                stop = <i64>walk.slot.position + 1
        return found

    cpdef i64 measure(self, bytes key) except -1:
        cdef Entry* entry = entry_for(self, key)
        cdef i64 before
        if entry == NULL:
            return 0
        before = share_of(entry)
        if entry.parts & OBJECT:
            value = <object>opened(self, entry)
            usage = getattr(value, "memory_usage", None)
            entry.value_size = squeezed(getsizeof(value) if usage is None else usage())
            charge(self, share_of(entry) - before)
        return share_of(entry)

    def charge_to(self, Account account):
        cdef i64 own = self.memory
        charge(self, -own)
        self._account = account
        charge(self, own)

    cpdef i64 stop_after(self, i64 start, i64 count) except -1:
        cdef Walk walk = walk_from(self, start)
        cdef i64 stop = start
        while advance(self, &walk, END, ANY):
            if count <= 0 and walk.slot.position >= stop:
                return stop
            stop = <i64>walk.slot.position + 1
            count -= 1
        return END

    cpdef list keys_in(self, i64 start=0, i64 stop=END, bint only_with_deadlines=False):
        cdef Walk walk = walk_from(self, start)
        cdef list found = []
        while advance(self, &walk, stop, TIMED if only_with_deadlines else ANY):
            __builtin_prefetch(walk.slot.entry)
        walk = walk_from(self, start)
        while advance(self, &walk, stop, TIMED if only_with_deadlines else ANY):
            if not only_with_deadlines or walk.slot.entry.parts & DEADLINE:
                found.append(key_of(walk.slot.entry))
        return found

    cpdef list due(self, i64 now, Py_ssize_t most):
        cdef list found = []
        cdef Segment* segment
        cdef int visits = 0
        cdef i64 position = self._sweep_position
        while self._directory != NULL and position < END:
            segment = segment_at(self, position)
            self._sweep_position = position
            if segment.soonest < now:
                visits += 1
                if visits > SEGMENTS_AT_ONCE or not collect_due(segment, now, most, found):
                    return found
            position = end_of(segment, position)
        self._sweep_position = 0
        self.soonest = soonest_of_segments(self)
        return found

    def abandon_some(self):
        return free_segment(self)


# Entries.

cdef inline uint32_t position(bytes key) except? 0:
    return (hash(key) >> 32) & (END - 1)


cdef inline size_t words_of(int parts) noexcept:
    return (parts & 1) + (parts >> 1 & 1) + (parts >> 2 & 1) + (parts >> 3 & 1)


cdef inline i64* word(Entry* entry, int part) noexcept:
    return <i64*>(entry + 1) + words_of(entry.parts & (part - 1))


cdef inline i64 time_of(Entry* entry, int part) noexcept:
    return word(entry, part)[0] if entry.parts & part else NONE


cdef inline i64 earlier_deadline(Entry* entry) noexcept:
    return min(
        word(entry, DEADLINE)[0] if entry.parts & DEADLINE else INT64_MAX,
        word(entry, MEMBER_DEADLINE)[0] if entry.parts & MEMBER_DEADLINE else INT64_MAX,
    )


cdef inline PyObject* object_of(Entry* entry) noexcept:
    return (<PyObject**>word(entry, OBJECT))[0] if entry.parts & OBJECT else NULL


cdef inline value_or_empty(Entry* entry):
    cdef PyObject* value = object_of(entry)
    return b"" if value == NULL or <size_t>value & KIND else <object>value


cdef inline void note_use(Entry* entry, uint32_t second) noexcept:
    # A write would take the cache line from other workers that only read it.
    if entry.usage != second or entry.parts & NOTED:
        entry.usage = second
        entry.parts &= ~NOTED


cdef inline char* key_text(Entry* entry) noexcept:
    return <char*>(<i64*>(entry + 1) + words_of(entry.parts))


cdef inline size_t key_size(Entry* entry) noexcept:
    return word(entry, LONG_KEY)[0] if entry.parts & LONG_KEY else entry.key_size


cdef inline size_t value_size(Entry* entry) noexcept:
    return entry.value_size + (1 << 16 if entry.parts & LONG_STRING else 0)


cdef inline key_of(Entry* entry):
    return PyBytes_FromStringAndSize(key_text(entry), key_size(entry))


cdef inline uint16_t squeezed(size_t size) noexcept:
    """A size to within a thousandth: eleven bits of it, and how far they were shifted."""
    cdef int shift = 0
    while size >> shift >= 2048 and shift < 31:
        shift += 1
    return shift << 11 | min(size >> shift, 2047)


cdef inline i64 share_of(Entry* entry) noexcept:
    cdef i64 size = key_text(entry) - <char*>entry + key_size(entry), outside = 0
    if entry.parts & OBJECT:
        outside = <i64>(entry.value_size & 2047) << (entry.value_size >> 11)
    else:
        size += value_size(entry)
    # The heap rounds up to 8 bytes, and larger blocks by a sixteenth on average.
    return SLOT_SHARE + outside + ((size + 7) & ~7 if size <= 128 else size + size // 16)


cdef inline Facts facts_of(Entry* entry) noexcept:
    return Facts(
        time_of(entry, DEADLINE), time_of(entry, MEMBER_DEADLINE), object_of(entry),
        key_text(entry) + key_size(entry), value_size(entry),
    )


cdef inline int parts_for(bytes key, Facts* facts) noexcept:
    return (
        DEADLINE * (facts.deadline != NONE) | MEMBER_DEADLINE * (facts.member_deadline != NONE)
        | OBJECT * (facts.boxed != NULL) | LONG_KEY * (len(key) > UINT8_MAX)
        | LONG_STRING * (facts.value_size >> 16)
    )


cdef inline size_t size_for(bytes key, Facts* facts) noexcept:
    cdef size_t string_size = facts.value_size if facts.boxed == NULL else 0
    return sizeof(Entry) + sizeof(i64) * words_of(parts_for(key, facts)) + len(key) + string_size


cdef Entry* new_entry(bytes key, Facts* facts) except NULL:
    cdef Entry* entry = <Entry*>heap_alloc(size_for(key, facts))
    if entry == NULL:
        raise MemoryError
    entry[0] = Entry(0, parts_for(key, facts), <uint8_t>len(key), 0)
    if entry.parts & LONG_KEY:
        word(entry, LONG_KEY)[0] = len(key)
    memcpy(key_text(entry), PyBytes_AS_STRING(key), len(key))
    fill(entry, facts)
    return entry


cdef inline void fill(Entry* entry, Facts* facts) noexcept:
    """The entry has the right parts, and room. It takes no reference to an object."""
    cdef char* string = key_text(entry) + key_size(entry)
    entry.value_size = <uint16_t>facts.value_size
    if entry.parts & DEADLINE:
        word(entry, DEADLINE)[0] = facts.deadline
    if entry.parts & MEMBER_DEADLINE:
        word(entry, MEMBER_DEADLINE)[0] = facts.member_deadline
    if entry.parts & OBJECT:
        (<PyObject**>word(entry, OBJECT))[0] = facts.boxed
    elif string != facts.string:
        memcpy(string, facts.string, facts.value_size)


cdef inline void free_entry(Entry* entry) noexcept:
    let_go(object_of(entry))
    heap_free(entry)


# Values that are not strings. Where one is bare, `object_of` gives its block and kind.

cdef inline void let_go(PyObject* value) noexcept:
    cdef size_t kind = <size_t>value & KIND
    if kind:
        (<Compact>PyTuple_GET_ITEM(empty_values, kind)).drop(<char*>value - kind)
    else:
        Py_XDECREF(value)


cdef inline size_t kind_of(PyObject* value) noexcept:
    cdef size_t kind
    for kind in range(1, KINDS + 1):
        if value.ob_type == PyTuple_GET_ITEM(empty_values, kind).ob_type:
            return kind
    return 0


cdef PyObject* opened(Entries table, Entry* entry) except NULL:
    """The entry's object. For a job it only reads, which a replaced table's readers rely on."""
    cdef PyObject** place = <PyObject**>word(entry, OBJECT)
    cdef size_t kind = <size_t>place[0] & KIND
    if not kind and not kind_of(place[0]):
        return place[0]
    if table._open != entry:
        close(table)
    if kind:
        if table._spare == NULL or kind_of(table._spare) != kind:
            fresh = type(empty_values[kind])()
            drop_spare(table)
            table._spare = <PyObject*>fresh
            Py_XINCREF(table._spare)
        (<Compact>table._spare).adopt(<char*>place[0] - kind)
        place[0], table._spare = table._spare, NULL
    if table._open != entry:
        table._open = entry
    take_over(place[0])
    return place[0]


cdef inline void close(Entries table) noexcept:
    """A value that is large, or that someone still holds, keeps its object."""
    cdef Entry* entry = table._open
    cdef PyObject* value = NULL if entry == NULL else object_of(entry)
    cdef size_t kind = 0 if value == NULL or <size_t>value & KIND else kind_of(value)
    cdef char* block = NULL
    if kind and take_over(value):
        block = <char*>(<Compact>value).shed()
    if block != NULL:
        (<char**>word(entry, OBJECT))[0] = block + kind
        drop_spare(table)
        table._spare = value


cdef inline void drop_spare(Entries table) noexcept:
    if table._spare != NULL:
        take_over(table._spare)
        Py_XDECREF(table._spare)
        table._spare = NULL


cdef void prefetch(Wanted* keys, size_t count) noexcept:
    """Each step starts to fetch something for every key, so that their waits for memory overlap."""
    cdef Segment* segment
    cdef Slot* slot
    cdef size_t index
    cdef bint has_objects = False
    for index in range(count):
        keys[index].lead = NULL
        if (<Entries>keys[index].table)._directory != NULL:
            segment = segment_at(<Entries>keys[index].table, keys[index].position)
            if segment.count:
                keys[index].lead = segment.slots + home_of(segment, keys[index].position)
                __builtin_prefetch(keys[index].lead)
                has_objects |= segment.has_objects
    for index in range(count):
        slot = <Slot*>keys[index].lead
        if slot != NULL:
            while slot.position < keys[index].position:
                slot += 1
            keys[index].lead = slot.entry if slot.position == keys[index].position else NULL
            fetch_two_lines(keys[index].lead)
    for index in range(count if has_objects else 0):
        if keys[index].lead != NULL:
            fetch_two_lines(object_of(<Entry*>keys[index].lead))


cdef inline void fetch_two_lines(void* start) noexcept:
    if start != NULL:
        __builtin_prefetch(start)
        __builtin_prefetch(<char*>start + CACHE_LINE - 1)


# A table's changes, and its totals.

cdef Slot* add(Entries table, bytes key, Facts* facts) except NULL:
    cdef uint32_t wanted = position(key)
    cdef Entry* entry = new_entry(key, facts)
    cdef Slot* slot = open_slot(table, wanted)
    if slot == NULL:
        heap_free(entry)
        raise MemoryError
    Py_XINCREF(facts.boxed)
    slot[0] = Slot(entry, wanted, NEVER, False)
    table.size += 1
    count_entry(table, entry, 1)
    schedule(table, slot)
    return slot


cdef int rewrite(Entries table, Slot* slot, bytes key, Facts* facts) except -1:
    cdef Entry* old = slot.entry
    cdef PyObject* old_object = object_of(old)
    cdef int parts = parts_for(key, facts)
    cdef size_t size, room
    cdef bint fits = parts == old.parts & ~NOTED
    if fits and not parts & OBJECT:
        if facts.value_size != value_size(old):
            size, room = size_for(key, facts), heap_size(old)
            fits = room - room // 4 <= size <= room
        elif facts.deadline == time_of(old, DEADLINE) and not parts & MEMBER_DEADLINE:
            # No total changes, so other workers keep their copies of those cache lines.
            fill(old, facts)
            return 0
    if not fits:
        slot.entry = new_entry(key, facts)
        slot.entry.usage = old.usage
        slot.entry.parts |= old.parts & NOTED
        if table._open == old:
            table._open = slot.entry
    count_entry(table, old, -1)
    if fits:
        fill(old, facts)
    else:
        heap_free(old)
    count_entry(table, slot.entry, 1)
    schedule(table, slot)
    if facts.boxed != old_object:
        Py_XINCREF(facts.boxed)
        let_go(old_object)
    return 0


cdef void drop_deadline(Entries table, Slot* slot, int part) noexcept:
    """In place, because it follows changes to a value that could not be taken back."""
    cdef Entry* entry = slot.entry
    cdef char* following = <char*>(word(entry, part) + 1)
    cdef char* end = key_text(entry) + key_size(entry)
    if not entry.parts & part:
        return
    if not entry.parts & OBJECT:
        end += value_size(entry)
    count_entry(table, entry, -1)
    memmove(word(entry, part), following, end - following)
    entry.parts &= ~part
    count_entry(table, entry, 1)
    schedule(table, slot)


cdef inline void charge(Entries table, i64 growth) noexcept:
    table.memory += growth
    if table._account is not None:
        table._account.memory += growth


cdef inline void count_entry(Entries table, Entry* entry, i64 sign) noexcept:
    cdef i64 deadline = time_of(entry, DEADLINE)
    charge(table, sign * share_of(entry))
    if entry.parts & MEMBER_DEADLINE:
        table.member_deadline_count += sign
    if deadline != NONE:
        table.deadline_count += sign
        # One sum of milliseconds would overflow at five million keys.
        table._deadline_seconds += sign * min(deadline // 1000, <i64>UINT32_MAX)
        table._deadline_milliseconds += sign * (deadline % 1000)
        table.mean_deadline = <i64>(
            (1000.0 * table._deadline_seconds + table._deadline_milliseconds)
            / max(table.deadline_count, 1)
        )


cdef inline void schedule(Entries table, Slot* slot) noexcept:
    """Make the bounds true of the slot's entry."""
    cdef i64 when = earlier_deadline(slot.entry)
    cdef Segment* segment
    if not slot.entry.parts & (DEADLINE | MEMBER_DEADLINE):
        slot.due_second = NEVER
        return
    slot.due_second = min(max(when // 1000 - EPOCH, 0), <i64>NEVER - 1)
    segment = segment_at(table, slot.position)
    # Below the greatest number, which says that a segment has no deadlines.
    when = min(when, INT64_MAX - 1)
    if when < segment.soonest:
        segment.soonest = when
    if when < table.soonest:
        table.soonest = when


# Segments. Each position has a home, and its entry is there or follows with no gap between.
# The last slot stays free, which ends every search.

cdef inline size_t home_of(Segment* segment, uint32_t position) noexcept:
    return (<size_t><uint32_t>(position << (segment.depth + 1)) * segment.homes) >> 32


cdef inline Slot* seek(Segment* segment, uint32_t wanted) noexcept:
    """The first slot from the home on that is free or not before the wanted position."""
    cdef Slot* slot = segment.slots + home_of(segment, wanted)
    while slot.position < wanted:
        slot += 1
    return slot


cdef inline Slot* find(Entries table, bytes key) except? NULL:
    cdef uint32_t wanted = position(key)
    cdef size_t size = len(key)
    cdef Segment* segment
    cdef Slot* slot
    if table._directory == NULL:
        return NULL
    segment = segment_at(table, wanted)
    if segment.slots == NULL:
        return NULL
    slot = seek(segment, wanted)
    while slot.position == wanted:
        if key_size(slot.entry) == size:
            if memcmp(key_text(slot.entry), PyBytes_AS_STRING(key), size) == 0:
                return slot
        slot += 1
    return NULL


cdef inline Entry* entry_for(Entries table, bytes key) except? NULL:
    cdef Slot* slot = find(table, key)
    return NULL if slot == NULL else slot.entry


cdef Slot* open_slot(Entries table, uint32_t wanted) noexcept:
    """A slot for one more entry, which the caller must fill. NULL if there is no memory."""
    cdef Segment* segment
    cdef Slot* slot
    cdef Slot* gap
    if table._directory == NULL and not deepen(table):
        return NULL
    segment = segment_at(table, wanted)
    if segment.count >= MOST_IN_SEGMENT and segment.depth < DEEPEST:
        if not split(table, wanted):
            return NULL
        segment = segment_at(table, wanted)
    if segment.count * 5 >= segment.homes * 4 or segment.slots[segment.length - 2].position != FREE:
        if not resize(segment):
            return NULL
    slot = gap = seek(segment, wanted)
    while gap.position != FREE:
        gap += 1
    memmove(slot + 1, slot, (gap - slot) * sizeof(Slot))
    segment.count += 1
    return slot


cdef void vacate(Segment* segment, Slot* slot) noexcept:
    while slot[1].position != FREE and segment.slots + home_of(segment, slot[1].position) <= slot:
        slot[0] = slot[1]
        slot += 1
    slot[0] = Slot(NULL, FREE, NEVER, False)
    segment.count -= 1
    if segment.count == 0:
        heap_free(segment.slots)
        segment[0] = Segment(NULL, INT64_MAX, 0, 0, 0, segment.depth, False, False)
    elif segment.count * 4 + SPARE_SLOTS < segment.homes:
        # Without the memory to shrink, it just stays large.
        resize(segment)


cdef bint resize(Segment* segment) noexcept:
    cdef Segment resized = segment[0]
    if not lay_out(&resized, segment.slots, segment.slots + segment.length):
        return False
    heap_free(segment.slots)
    segment[0] = resized
    return True


cdef bint lay_out(Segment* segment, Slot* first, Slot* end) noexcept:
    """Give a segment new slots, three fifths full of the `count` entries from these."""
    cdef size_t place = 0, index, count = end - first
    segment.homes = segment.count * 5 // 3 + 2
    for index in range(count):
        if first[index].position != FREE:
            place = max(place, home_of(segment, first[index].position)) + 1
    segment.length = max(place, segment.homes) + SPARE_SLOTS
    segment.slots = <Slot*>heap_alloc(segment.length * sizeof(Slot))
    if segment.slots == NULL:
        return False
    memset(segment.slots, 0xFF, segment.length * sizeof(Slot))
    place = 0
    for index in range(count):
        if first[index].position != FREE:
            place = max(place, home_of(segment, first[index].position)) + 1
            segment.slots[place - 1] = first[index]
    return True


cdef bint collect_due(Segment* segment, i64 now, Py_ssize_t most, list found) except -1:
    """Returns whether it saw the whole segment, whose bound is then as late as it can be."""
    cdef i64 soonest = INT64_MAX, when
    cdef Slot* slot
    cdef size_t index
    for index in range(segment.length):
        slot = segment.slots + index
        if slot.due_second == NEVER:
            continue
        when = (<i64>slot.due_second + EPOCH) * 1000 if slot.due_second else 0
        if when < now:
            when = min(earlier_deadline(slot.entry), INT64_MAX - 1)
        if when < now:
            if len(found) >= most:
                return False
            found.append(key_of(slot.entry))
        soonest = min(soonest, when)
    segment.soonest = soonest
    return True


# The directory. A segment that is less deep than it spans several cells. It is in the first of
# them, and the others hold only its depth.

cdef inline Segment* segment_at(Entries table, uint32_t position) noexcept:
    cdef size_t index = position >> (POSITION_BITS - table._depth)
    cdef int shared = table._depth - table._directory[index].depth
    return table._directory + (index >> shared << shared)


cdef inline i64 end_of(Segment* segment, i64 position) noexcept:
    return (position | ((END >> segment.depth) - 1)) + 1


cdef bint deepen(Entries table) noexcept:
    cdef Segment* old = table._directory
    cdef size_t index, cells = 1 if old == NULL else <size_t>2 << table._depth
    cdef Segment* deeper = <Segment*>heap_alloc(cells * sizeof(Segment))
    if deeper == NULL:
        return False
    for index in range(cells):
        deeper[index] = Segment(NULL, INT64_MAX, 0, 0, 0, 0, False, False)
        if old != NULL and index % 2:
            deeper[index].depth = old[index // 2].depth
        elif old != NULL:
            deeper[index] = old[index // 2]
    table._directory = deeper
    table._depth += old != NULL
    heap_free(old)
    return True


cdef bint split(Entries table, uint32_t position) noexcept:
    if segment_at(table, position).depth == table._depth and not deepen(table):
        return False
    cdef Segment* whole = segment_at(table, position)
    cdef Segment low = Segment(
        NULL, whole.soonest, 0, 0, 0, whole.depth + 1, whole.has_marks, whole.has_objects
    )
    cdef Segment high = low
    cdef size_t index, cells = <size_t>1 << (table._depth - whole.depth)
    cdef i64 middle = end_of(whole, position) - (END >> low.depth)
    cdef Slot* parting = seek(whole, middle)
    for index in range(parting - whole.slots):
        low.count += whole.slots[index].position != FREE
    high.count = whole.count - low.count
    if not lay_out(&low, whole.slots, parting):
        return False
    if not lay_out(&high, parting, whole.slots + whole.length):
        heap_free(low.slots)
        return False
    heap_free(whole.slots)
    for index in range(cells):
        whole[index].depth = low.depth
    whole[0], whole[cells // 2] = low, high
    return True


cdef i64 soonest_of_segments(Entries table) noexcept:
    cdef i64 soonest = INT64_MAX
    cdef size_t index
    for index in range(cell_count(table)):
        soonest = min(soonest, table._directory[index].soonest)
    return soonest


cdef inline size_t cell_count(Entries table) noexcept:
    return 0 if table._directory == NULL else <size_t>1 << table._depth


cdef void free_directory(Entries table) noexcept:
    """Of a table that holds no entries."""
    cdef size_t index
    for index in range(cell_count(table)):
        heap_free(table._directory[index].slots)
    heap_free(table._directory)
    table._directory, table._depth, table._sweep_position = NULL, 0, 0
    table.soonest = INT64_MAX
    drop_spare(table)


cdef bint free_segment(Entries table) noexcept:
    """Free the next segment that has slots, and its entries. Returns False if there was none."""
    cdef size_t index, cells = cell_count(table)
    cdef size_t first = table._sweep_position >> (POSITION_BITS - table._depth)
    cdef Segment* segment = NULL
    cdef Segment old
    for index in range(first, first + cells):
        if table._directory[index % cells].slots != NULL:
            segment = table._directory + index % cells
            table._sweep_position = (index % cells) << (POSITION_BITS - table._depth)
            break
    if segment == NULL:
        free_directory(table)
        return False
    table._open = NULL
    old = segment[0]
    segment[0] = Segment(NULL, INT64_MAX, 0, 0, 0, old.depth, False, False)
    for index in range(old.length):
        if old.slots[index].position != FREE:
            free_entry(old.slots[index].entry)
    heap_free(old.slots)
    return True


# Walks, in the order of positions. The table must not change during one.

cdef struct Walk:
    Slot* slot
    Slot* last  # Of the segment that the walk is in.
    i64 onward  # Where the walk goes on after that segment.


cdef inline Walk walk_from(Entries table, i64 start) noexcept:
    return Walk(NULL, NULL, END if table._directory == NULL else max(start, 0))


cdef inline bint advance(Entries table, Walk* walk, i64 stop, Sort sort) noexcept:
    """Go to the next entry, if one comes before `stop`."""
    cdef Segment* segment
    while True:
        if walk.slot != walk.last:
            walk.slot += 1
        elif walk.onward >= min(stop, END):
            return False
        else:
            segment = segment_at(table, walk.onward)
            if segment.count and (
                segment.has_marks if sort == MARKED else sort == ANY or segment.soonest != INT64_MAX
            ):
                walk.slot = seek(segment, walk.onward)
                walk.last = segment.slots + segment.length - 1
            walk.onward = end_of(segment, walk.onward)
        if walk.slot != walk.last and walk.slot.position != FREE:
            if walk.slot.position >= stop:
                return False
            if walk.slot.marked if sort == MARKED else sort == ANY or walk.slot.due_second != NEVER:
                return True


cdef int visit_values(PyObject* entries, visitproc visit, void* context) except -1:
    """The server runs no cycle collector, but a test that drops an engine with jobs needs one."""
    cdef Walk walk = walk_from(<Entries>entries, 0)
    cdef int outcome = 0
    while outcome == 0 and advance(<Entries>entries, &walk, END, ANY):
        if walk.slot.entry.parts & OBJECT and not <size_t>object_of(walk.slot.entry) & KIND:
            outcome = visit(object_of(walk.slot.entry), context)
    return outcome


(<PyTypeObject*>Entries).tp_traverse = visit_values
