"""The compiled twin of `packed_words.py`, which documents each operation.

A word is its size plus one, seven bits to a byte, and then its bytes. A zero ends a group.
"""

from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from cpython.ref cimport Py_INCREF
from cpython.tuple cimport PyTuple_New, PyTuple_SET_ITEM
from libc.stdint cimport uint8_t
from libc.string cimport memcpy
from shards.heap cimport heap_alloc, heap_free


cpdef Words pack(tuple groups) except 0:
    cdef size_t size = len(groups), mark
    cdef tuple words
    cdef bytes word
    for words in groups:
        for word in words:
            mark = len(word) + 1
            size += mark
            while mark >= 128:
                size += 1
                mark >>= 7
    cdef uint8_t* block = <uint8_t*>heap_alloc(size)
    cdef uint8_t* end = block
    if block == NULL:
        raise MemoryError
    for words in groups:
        for word in words:
            mark = len(word) + 1
            while mark >= 128:
                end[0] = 128 | mark & 127
                end += 1
                mark >>= 7
            end[0] = mark
            memcpy(end + 1, PyBytes_AS_STRING(word), len(word))
            end += 1 + len(word)
        end[0] = 0
        end += 1
    return <Words>block


cpdef tuple group(Words block, int number):
    cdef const uint8_t* start = start_of(block, number)
    cdef const uint8_t* place = start
    cdef Py_ssize_t count = 0, index
    while place[0]:
        skip_word(&place)
        count += 1
    cdef tuple words = PyTuple_New(count)
    for index in range(count):
        word = take_word(&start)
        Py_INCREF(word)
        PyTuple_SET_ITEM(words, index, word)
    return words


cpdef bytes first_word(Words block, int number, bytes otherwise):
    cdef const uint8_t* place = start_of(block, number)
    return take_word(&place) if place[0] else otherwise


cpdef void release(Words block) noexcept:
    heap_free(<void*>block)


cdef inline const uint8_t* start_of(Words block, int number) noexcept:
    cdef const uint8_t* place = <const uint8_t*>block
    for _ in range(number):
        while place[0]:
            skip_word(&place)
        place += 1
    return place


cdef inline size_t skip_word(const uint8_t** place) noexcept:
    """Returns its size."""
    cdef size_t mark = 0
    cdef int shift = 0
    while place[0][0] >= 128:
        mark |= <size_t>(place[0][0] & 127) << shift
        shift += 7
        place[0] += 1
    mark |= <size_t>place[0][0] << shift
    place[0] += mark
    return mark - 1


cdef inline bytes take_word(const uint8_t** place):
    cdef size_t size = skip_word(place)
    return PyBytes_FromStringAndSize(<const char*>place[0] - size, size)
