cimport cython
from shards.native cimport bit, i64, item, tag_crc16

cdef int _LAST_SLOT, _LAST_STRIPE

cpdef int key_slot(bytes key) except -1
cpdef int stripe_of(bytes key) except -1
cpdef i64 lock_of(bytes key) except -1
@cython.locals(locks=i64, index=Py_ssize_t)
cpdef i64 locks_of(list keys) except -1
