cimport cython
from shards.native cimport crc16, find_byte

cdef int _SLOTS, _OPEN, _CLOSE

@cython.locals(start=Py_ssize_t, end=Py_ssize_t)
cpdef int key_slot(bytes key) except -1
cpdef int shard_of(bytes key, int shard_count) except -1
