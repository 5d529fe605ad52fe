cimport cython
from cpython.ref cimport PyObject
from libc.stdint cimport uint32_t
from shards.native cimport i64

# The key's bytes follow it, and then those of a short string.
ctypedef struct Entry:
    PyObject* value  # NULL for a short string
    uint32_t key_size, string_size

ctypedef struct Slot:
    Entry* entry  # NULL where the slot is free
    uint32_t hash, last_used

ctypedef struct Bucket:
    Slot* slots  # NULL while the bucket is empty
    uint32_t mask, count

cpdef int bucket_of(bytes key) except -1

@cython.final
cdef class Buckets:
    cdef Bucket* _buckets
    # Cython lets the cycle collector see only a class that has an object attribute.
    cdef object _unused
    cdef Bucket* _bucket(self, int bucket) except NULL
    cpdef get(self, int bucket, bytes key)
    cpdef put(self, int bucket, bytes key, value)
    cpdef pop(self, int bucket, bytes key)
    cpdef bint has(self, int bucket, bytes key) except -1
    cpdef touch(self, int bucket, bytes key, i64 unix_seconds)
    cpdef prefetch(self, bytes key, int step)
    cpdef Py_ssize_t size_of(self, int bucket) except -1
