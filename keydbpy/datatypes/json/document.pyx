"""The compiled twin of `document.py`.

The text is in the heap for stored data, as a string's is, unless it is too long to be copied for
each read.
"""

cimport cython
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from libc.stdint cimport int64_t
from libc.string cimport memcpy
from shards.heap cimport heap_alloc, heap_free, heap_size

cdef extern from *:
    int __ATOMIC_RELAXED
    int64_t __atomic_load_n(int64_t*, int)
    int64_t __atomic_add_fetch(int64_t*, int64_t, int)

cdef enum:
    LONG_TEXT = 128 * 1024
    OWN_SIZE = 64

TYPE_NAME = b"ReJSON-RL"
OVERHEAD = OWN_SIZE

cdef int64_t document_count = 0, text_bytes = 0


@cython.final
cdef class Document(Value):
    def __cinit__(self):
        __atomic_add_fetch(&document_count, 1, __ATOMIC_RELAXED)

    def __init__(self, bytes text):
        self.store(text)

    def __dealloc__(self):
        __atomic_add_fetch(&document_count, -1, __ATOMIC_RELAXED)
        __atomic_add_fetch(&text_bytes, -self._size, __ATOMIC_RELAXED)
        heap_free(self._block)

    cpdef bytes text(self):
        if self._block == NULL:
            return self._long_text
        return PyBytes_FromStringAndSize(self._block, self._size)

    cpdef store(self, bytes text):
        cdef Py_ssize_t size = len(text), room = heap_size(self._block)
        cdef char* block = self._block
        if size >= LONG_TEXT:
            block = NULL
        elif not size <= room <= size + size // 8 + 16:
            block = <char*>heap_alloc(size)
            if block == NULL:
                raise MemoryError
        if block != self._block:
            heap_free(self._block)
        if block != NULL:
            memcpy(block, PyBytes_AS_STRING(text), size)
        if size != self._size:
            __atomic_add_fetch(&text_bytes, size - self._size, __ATOMIC_RELAXED)
        self._block, self._size = block, size
        self._long_text = text if block == NULL else None

    def type_name(self):
        return TYPE_NAME

    cpdef Py_ssize_t length(self) except -1:
        return 1

    def copy(self):
        return Document(self.text())

    def memory_usage(self):
        return OWN_SIZE + self._size


def totals():
    cdef int64_t count = __atomic_load_n(&document_count, __ATOMIC_RELAXED)
    return count, count * OWN_SIZE + __atomic_load_n(&text_bytes, __ATOMIC_RELAXED)
