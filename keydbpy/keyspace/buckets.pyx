"""The compiled twin of `buckets.py`, which documents each operation.

A look-up in a dict of strings misses the cache five times: the dict, its index, its entry, the
key and the value. Here it misses twice, for a slot and an entry that holds key and string.
Each bucket is an open hash table with linear probing, at most three quarters full.
"""

cimport cython
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_CheckExact, PyBytes_FromStringAndSize
from cpython.mem cimport PyMem_Calloc, PyMem_Free, PyMem_Malloc
from cpython.object cimport PyTypeObject, visitproc
from cpython.ref cimport Py_INCREF, Py_XDECREF
from libc.stdint cimport UINT32_MAX
from libc.string cimport memcmp, memcpy

import sys

cdef extern from *:
    void __builtin_prefetch(const void*)

cdef enum:
    BUCKET_COUNT = 256
    FEWEST_SLOTS = 4
    SHORT_STRING = 256
    CACHE_LINE = 64

BUCKETS = BUCKET_COUNT


cpdef int bucket_of(bytes key) except -1:
    return (hash(key) >> 40) & (BUCKET_COUNT - 1)


def entry_size(bytes key, value):
    held = len(value) if is_short_string(value) else sys.getsizeof(value)
    return 2 * sizeof(Slot) + sizeof(Entry) + len(key) + held


def key_copy_size(bytes key):
    return sys.getsizeof(key)


@cython.final
cdef class Buckets:
    def __cinit__(self):
        self._buckets = <Bucket*>PyMem_Calloc(BUCKET_COUNT, sizeof(Bucket))
        if self._buckets == NULL:
            raise MemoryError

    def __dealloc__(self):
        cdef int bucket
        if self._buckets != NULL:
            for bucket in range(BUCKET_COUNT):
                empty(self._buckets + bucket)
            PyMem_Free(self._buckets)

    cdef Bucket* _bucket(self, int bucket) except NULL:
        if not 0 <= bucket < BUCKET_COUNT:
            raise IndexError(bucket)
        return self._buckets + bucket

    cpdef get(self, int bucket, bytes key):
        cdef Slot* slot = find(self._bucket(bucket), key)
        return None if slot == NULL else value_of(slot.entry)

    cpdef put(self, int bucket, bytes key, value):
        cdef Bucket* home = self._bucket(bucket)
        cdef Slot* slot = find(home, key)
        cdef Entry* old
        if slot == NULL:
            add(home, key, value)
            return None
        old = slot.entry
        if old.value == NULL and is_short_string(value) and len(<bytes>value) == old.string_size:
            memcpy(text_of(old) + old.key_size, PyBytes_AS_STRING(value), old.string_size)
            return b""
        slot.entry = new_entry(key, value)
        return released(old)

    cpdef pop(self, int bucket, bytes key):
        cdef Bucket* home = self._bucket(bucket)
        cdef Slot* slot = find(home, key)
        if slot == NULL:
            return None
        old = released(slot.entry)
        vacate(home, slot - home.slots)
        if home.count == 0:
            empty(home)
        elif home.count < home.mask // 8:
            # Without the memory to shrink, the bucket just stays large.
            resize(home, (home.mask + 1) // 2)
        return old

    cpdef bint has(self, int bucket, bytes key) except -1:
        return find(self._bucket(bucket), key) != NULL

    cpdef touch(self, int bucket, bytes key, i64 unix_seconds):
        cdef Slot* slot = find(self._bucket(bucket), key)
        # A write would take the cache line from other workers that only read it.
        if slot != NULL and slot.last_used != unix_seconds:
            slot.last_used = unix_seconds

    def last_used(self, int bucket, bytes key):
        cdef Slot* slot = find(self._bucket(bucket), key)
        return 0 if slot == NULL else slot.last_used

    cpdef prefetch(self, bytes key, int step):
        cdef Bucket* home = self._buckets + bucket_of(key)
        cdef Slot* slot
        if home.count and step == 0:
            __builtin_prefetch(home.slots + (hash(key) & home.mask))
        elif home.count:
            slot = next_candidate(home, hash(key), hash(key))
            if slot.entry != NULL:
                __builtin_prefetch(slot.entry)
                __builtin_prefetch(<char*>slot.entry + CACHE_LINE - 1)

    cpdef Py_ssize_t size_of(self, int bucket) except -1:
        return self._bucket(bucket).count

    def keys(self, int bucket):
        cdef Bucket* home = self._bucket(bucket)
        cdef size_t place
        return [
            key_of(home.slots[place].entry)
            for place in range(slot_count(home))
            if home.slots[place].entry != NULL
        ]

    def entries(self, int bucket):
        cdef Bucket* home = self._bucket(bucket)
        cdef size_t place
        return {
            key_of(home.slots[place].entry): value_of(home.slots[place].entry)
            for place in range(slot_count(home))
            if home.slots[place].entry != NULL
        }

    def clear(self, int bucket):
        empty(self._bucket(bucket))


# Entries.

cdef inline bint is_short_string(value) noexcept:
    return PyBytes_CheckExact(value) and len(<bytes>value) <= SHORT_STRING


cdef inline char* text_of(Entry* entry) noexcept:
    return <char*>(entry + 1)


cdef inline key_of(Entry* entry):
    return PyBytes_FromStringAndSize(text_of(entry), entry.key_size)


cdef inline value_of(Entry* entry):
    if entry.value != NULL:
        return <object>entry.value
    return PyBytes_FromStringAndSize(text_of(entry) + entry.key_size, entry.string_size)


cdef Entry* new_entry(bytes key, value) except NULL:
    cdef bint short = is_short_string(value)
    cdef size_t key_size = len(key), string_size = len(<bytes>value) if short else 0
    cdef Entry* entry = NULL
    if key_size <= UINT32_MAX:
        entry = <Entry*>PyMem_Malloc(sizeof(Entry) + key_size + string_size)
    if entry == NULL:
        raise MemoryError
    entry[0] = Entry(NULL, key_size, string_size)
    memcpy(text_of(entry), PyBytes_AS_STRING(key), key_size)
    if short:
        memcpy(text_of(entry) + key_size, PyBytes_AS_STRING(value), string_size)
    else:
        Py_INCREF(value)
        entry.value = <PyObject*>value
    return entry


cdef released(Entry* entry):
    """Free an entry. Returns its value, or an empty string in place of a short one."""
    value = b"" if entry.value == NULL else <object>entry.value
    Py_XDECREF(entry.value)
    PyMem_Free(entry)
    return value


# Slots. An entry is in the first free slot at or after the one that its hash names.

cdef inline size_t slot_count(Bucket* home) noexcept:
    return 0 if home.slots == NULL else <size_t>home.mask + 1


cdef inline Slot* next_candidate(Bucket* home, uint32_t wanted, uint32_t place) noexcept:
    """The first slot from `place` on that is free or has the wanted hash."""
    cdef Slot* slot = home.slots + (place & home.mask)
    while slot.entry != NULL and slot.hash != wanted:
        place += 1
        slot = home.slots + (place & home.mask)
    return slot


cdef inline Slot* find(Bucket* home, bytes key) except? NULL:
    cdef uint32_t wanted = hash(key)
    cdef size_t size = len(key)
    cdef Slot* slot
    if home.count == 0:
        return NULL
    slot = next_candidate(home, wanted, wanted)
    while slot.entry != NULL:
        if slot.entry.key_size == size:
            if memcmp(text_of(slot.entry), PyBytes_AS_STRING(key), size) == 0:
                return slot
        slot = next_candidate(home, wanted, slot - home.slots + 1)
    return NULL


cdef add(Bucket* home, bytes key, value):
    cdef size_t slots = slot_count(home)
    if <size_t>home.count * 4 >= slots * 3 and not resize(home, max(slots * 2, FEWEST_SLOTS)):
        raise MemoryError
    occupy(home, Slot(new_entry(key, value), hash(key), 0))
    home.count += 1


cdef inline void occupy(Bucket* home, Slot filled) noexcept:
    cdef uint32_t place = filled.hash & home.mask
    while home.slots[place].entry != NULL:
        place = (place + 1) & home.mask
    home.slots[place] = filled


cdef void vacate(Bucket* home, uint32_t gap) noexcept:
    """Free a slot, and move up the later entries that a search would no longer reach."""
    cdef uint32_t place = (gap + 1) & home.mask
    while home.slots[place].entry != NULL:
        if (place - home.slots[place].hash) & home.mask >= (place - gap) & home.mask:
            home.slots[gap] = home.slots[place]
            gap = place
        place = (place + 1) & home.mask
    home.slots[gap].entry = NULL
    home.count -= 1


cdef bint resize(Bucket* home, size_t slots) noexcept:
    cdef Bucket resized = Bucket(<Slot*>PyMem_Calloc(slots, sizeof(Slot)), slots - 1, home.count)
    cdef size_t place
    if resized.slots == NULL:
        return False
    for place in range(slot_count(home)):
        if home.slots[place].entry != NULL:
            occupy(&resized, home.slots[place])
    PyMem_Free(home.slots)
    home[0] = resized
    return True


cdef void empty(Bucket* home) noexcept:
    cdef Bucket old = home[0]
    cdef size_t place
    home[0] = Bucket(NULL, 0, 0)
    for place in range(slot_count(&old)):
        if old.slots[place].entry != NULL:
            Py_XDECREF(old.slots[place].entry.value)
            PyMem_Free(old.slots[place].entry)
    PyMem_Free(old.slots)


cdef int visit_values(PyObject* buckets, visitproc visit, void* context) except -1:
    """The server runs no cycle collector, but a test that drops an engine with jobs needs one."""
    cdef Bucket* first = (<Buckets>buckets)._buckets
    cdef Entry* entry
    cdef size_t bucket, place
    cdef int outcome
    for bucket in range(0 if first == NULL else BUCKET_COUNT):
        for place in range(slot_count(first + bucket)):
            entry = first[bucket].slots[place].entry
            if entry != NULL and entry.value != NULL:
                outcome = visit(entry.value, context)
                if outcome:
                    return outcome
    return 0


(<PyTypeObject*>Buckets).tp_traverse = visit_values
