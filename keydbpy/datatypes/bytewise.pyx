# cython: cdivision=True
"""The compiled twin of `bytewise.py`, which documents each operation.

Loops over a fixed number of words are those that the C compiler turns into vector code.
"""

from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from libc.stdint cimport uint8_t, uint64_t
from libc.string cimport memcpy, memset

cdef enum:
    # A byte of a sum holds the ones of this many bytes without overflowing.
    WORDS = 16
    STRIDE = WORDS * 8

cdef enum Operation:
    AND, OR, XOR

cdef extern from *:
    const uint64_t EACH_BYTE "0x0101010101010101ULL"
    const uint64_t EACH_PAIR "0x0001000100010001ULL"


def ones_in(data, Py_ssize_t start, Py_ssize_t stop):
    cdef const uint8_t* at = inside(data, start, stop)
    cdef uint64_t total = 0, sums
    cdef int word
    while stop - start >= STRIDE:
        sums = 0
        for word in range(WORDS):
            sums += ones_by_byte(word_at(at + start + 8 * word))
        sums = (sums & 0xFF * EACH_PAIR) + (sums >> 8 & 0xFF * EACH_PAIR)
        total += sums * EACH_PAIR >> 48
        start += STRIDE
    for start in range(start, stop):
        total += ones_by_byte(at[start])
    return total


def first_other_than(data, uint8_t byte, Py_ssize_t start, Py_ssize_t stop):
    cdef const uint8_t* at = inside(data, min(start, stop), stop)
    cdef uint64_t different
    cdef int word
    while stop - start >= STRIDE:
        different = 0
        for word in range(WORDS):
            different |= word_at(at + start + 8 * word) ^ byte * EACH_BYTE
        if different:
            break
        start += STRIDE
    for start in range(start, stop):
        if at[start] != byte:
            return start
    return -1


def invert(data):
    cdef Py_ssize_t size = len(data)
    result = PyBytes_FromStringAndSize(NULL, size)
    memset(PyBytes_AS_STRING(result), 0xFF, size)
    apply(XOR, <uint8_t*>PyBytes_AS_STRING(result), inside(data, 0, size), size)
    return result


def combine(bytes operation, list sources not None):
    cdef Operation chosen = AND if operation == b"AND" else OR if operation == b"OR" else XOR
    cdef Py_ssize_t longest = max([len(source) for source in sources]), size = len(sources[0])
    result = PyBytes_FromStringAndSize(NULL, longest)
    cdef uint8_t* out = <uint8_t*>PyBytes_AS_STRING(result)
    if chosen == AND:
        size = min([len(source) for source in sources])
    memcpy(out, inside(sources[0], 0, size), size)
    memset(out + size, 0, longest - size)
    for source in sources[1:]:
        if chosen != AND:
            size = len(source)
        apply(chosen, out, inside(source, 0, size), size)
    return result


cdef const uint8_t* inside(data, Py_ssize_t start, Py_ssize_t stop) except NULL:
    """The string's first byte, once the range is known to be inside it."""
    if not 0 <= start <= stop <= len(data):
        raise IndexError(stop)
    return data


cdef inline uint64_t word_at(const uint8_t* at) noexcept:
    cdef uint64_t word
    memcpy(&word, at, 8)
    return word


cdef inline uint64_t ones_by_byte(uint64_t word) noexcept:
    word -= word >> 1 & 0x55 * EACH_BYTE
    word = (word & 0x33 * EACH_BYTE) + (word >> 2 & 0x33 * EACH_BYTE)
    return (word + (word >> 4)) & 0x0F * EACH_BYTE


cdef inline uint64_t applied(Operation operation, uint64_t one, uint64_t other) noexcept:
    return one & other if operation == AND else one | other if operation == OR else one ^ other


cdef void apply(Operation operation, uint8_t* out, const uint8_t* at, Py_ssize_t size) noexcept:
    cdef Py_ssize_t place
    cdef uint64_t word
    for place in range(0, size - 7, 8):
        word = applied(operation, word_at(out + place), word_at(at + place))
        memcpy(out + place, &word, 8)
    for place in range(size - size % 8, size):
        out[place] = applied(operation, out[place], at[place])
