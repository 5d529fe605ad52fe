cimport cython
from shards.native cimport crc16, find_byte

cdef int _SLOTS, _LAST_STRIPE, _OPEN, _CLOSE

@cython.locals(start=Py_ssize_t, end=Py_ssize_t)
cpdef int key_slot(bytes key) except -1
cpdef int stripe_of(bytes key) except -1
