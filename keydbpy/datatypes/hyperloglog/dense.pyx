# cython: cdivision=True
"""The compiled twin of `dense.py`, which documents each operation.

Eight registers are handled at once, as the six packed bytes or the eight unpacked ones of a word.
Each step has a loop of its own over a fixed number of words, which the C compiler vectorizes.
"""

from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from libc.stdint cimport uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

cdef extern from *:
    const bint PY_BIG_ENDIAN
    const uint64_t MULTIPLIER "0xC6A4A7935BD1E995ULL"
    # The lower half of the bits in use, when a word has one, two or four lanes.
    const uint64_t LOW_OF_ONE "0x0000000000FFFFFFULL"
    const uint64_t LOW_OF_TWO "0x00000FFF00000FFFULL"
    const uint64_t LOW_OF_FOUR "0x003F003F003F003FULL"
    int __builtin_ctzll(uint64_t)
    uint64_t __builtin_bswap64(uint64_t)

cdef enum:
    BITS = 14
    COUNT = 1 << BITS
    PACKED = COUNT * 6 // 8
    WORDS = 64

INDEX_BITS, RANK_BITS, REGISTERS, SIZE = BITS, 64 - BITS, COUNT, PACKED


cpdef tuple place_of(bytes element):
    cdef const uint8_t* at = element
    cdef size_t size = len(element), place
    cdef uint64_t state = <uint64_t>0xADC83B19U ^ size * MULTIPLIER
    for place in range(size // 8):
        state = (state ^ fold(load(at + 8 * place, 8) * MULTIPLIER) * MULTIPLIER) * MULTIPLIER
    if size % 8:
        state = (state ^ load(at + size - size % 8, size % 8)) * MULTIPLIER
    state = fold(fold(state) * MULTIPLIER)
    return state & (COUNT - 1), __builtin_ctzll(state >> BITS | <uint64_t>1 << 64 - BITS) + 1


def merge_into(bytearray registers not None, bytes data not None, Py_ssize_t start):
    cdef uint8_t* out = unpacked(registers)
    cdef const uint8_t* at = packed(data, start)
    cdef uint64_t[WORDS] words
    cdef size_t index
    for _ in range(COUNT // 8 // WORDS):
        # Reading a whole word is quicker, but there may be nothing after the last six bytes.
        for index in range(WORDS - 1):
            words[index] = load(at + 6 * index, 8)
        words[WORDS - 1] = load(at + 6 * WORDS - 8, 8) >> 16
        for index in range(WORDS):
            store(<uint8_t*>&words[index], spread(words[index]), 8)
        for index in range(8 * WORDS):
            out[index] = max(out[index], (<uint8_t*>words)[index])
        at += 6 * WORDS
        out += 8 * WORDS


def pack(bytes header not None, bytearray registers not None):
    cdef const uint8_t* at = unpacked(registers)
    data = PyBytes_FromStringAndSize(NULL, len(header) + PACKED)
    cdef uint8_t* out = <uint8_t*>PyBytes_AS_STRING(data) + len(header)
    cdef uint64_t[WORDS] words
    cdef size_t index
    memcpy(PyBytes_AS_STRING(data), PyBytes_AS_STRING(header), len(header))
    for _ in range(COUNT // 8 // WORDS):
        for index in range(WORDS):
            words[index] = gathered(load(at + 8 * index, 8))
        for index in range(WORDS - 1):
            store(out + 6 * index, words[index], 8)
        store(out + 6 * WORDS - 6, words[WORDS - 1], 6)
        at += 8 * WORDS
        out += 6 * WORDS
    return data


cpdef bytes raised(bytes data, Py_ssize_t start, list places):
    cdef uint8_t* at = packed(data, start)
    cdef bytes edited = None
    cdef uint32_t index, value, lane, old
    for index, value in places:
        if index >= COUNT or value > 0x3F:
            raise IndexError(index)
        lane = load(at + index // 4 * 3, 3)
        old = lane >> index % 4 * 6 & 0x3F
        if old < value:
            if edited is None:
                edited = PyBytes_FromStringAndSize(PyBytes_AS_STRING(data), len(data))
                at = packed(edited, start)
            store(at + index // 4 * 3, lane + (value - old << index % 4 * 6), 3)
    return edited


def histogram(bytearray registers not None):
    cdef const uint8_t* at = unpacked(registers)
    # With one table, each count would wait for the one before it.
    cdef uint32_t[4][64] counts
    cdef size_t index
    memset(counts, 0, sizeof(counts))
    for index in range(COUNT):
        counts[index % 4][at[index] & 0x3F] += 1
    return [
        counts[0][index] + counts[1][index] + counts[2][index] + counts[3][index]
        for index in range(64)
    ]


def raised_places(bytearray registers not None):
    cdef const uint8_t* at = unpacked(registers)
    cdef size_t index
    return [(index, at[index]) for index in range(COUNT) if at[index]]


cdef inline uint8_t* unpacked(bytearray registers) except NULL:
    if len(registers) != COUNT:
        raise ValueError("not a byte for each register")
    return registers


cdef inline uint8_t* packed(bytes data, Py_ssize_t start) except NULL:
    if start < 0 or len(data) != start + PACKED:
        raise ValueError("not six bits for each register")
    return <uint8_t*>PyBytes_AS_STRING(data) + start


cdef inline uint64_t spread(uint64_t word) noexcept:
    word = word & LOW_OF_ONE | (word >> 24 & LOW_OF_ONE) << 32
    word = word & LOW_OF_TWO | (word >> 12 & LOW_OF_TWO) << 16
    return word & LOW_OF_FOUR | (word >> 6 & LOW_OF_FOUR) << 8


cdef inline uint64_t gathered(uint64_t word) noexcept:
    word = word & LOW_OF_FOUR | (word >> 8 & LOW_OF_FOUR) << 6
    word = word & LOW_OF_TWO | (word >> 16 & LOW_OF_TWO) << 12
    return word & LOW_OF_ONE | word >> 32 << 24


cdef inline uint64_t fold(uint64_t word) noexcept:
    return word ^ word >> 47


cdef inline uint64_t load(const uint8_t* at, size_t width) noexcept:
    cdef uint64_t word = 0
    memcpy(&word, at, width)
    return __builtin_bswap64(word) if PY_BIG_ENDIAN else word


cdef inline void store(uint8_t* at, uint64_t word, size_t width) noexcept:
    word = __builtin_bswap64(word) if PY_BIG_ENDIAN else word
    memcpy(at, &word, width)
