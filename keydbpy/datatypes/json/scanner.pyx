"""The compiled twin of `scanner.py`, which documents each operation.

A container is read in blocks of 64 bytes, each as masks with a bit for a byte. So passing over a
value costs a few instructions for each of its brackets, and none for its other bytes.
"""

from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize, PyBytes_GET_SIZE
from libc.stdint cimport uint8_t, uint64_t
from libc.string cimport memchr, memcmp, memcpy, memset

cdef extern from *:
    """
    typedef unsigned char Sixteen __attribute__((vector_size(16)));
    #ifdef __SSE2__
    #include <emmintrin.h>
    #define mask_of(matches) ((uint64_t)_mm_movemask_epi8((__m128i)(matches)))
    #else
    static inline uint64_t mask_of(Sixteen matches) {
        uint64_t mask = 0;
        for (int at = 0; at < 16; at++) mask |= (uint64_t)(matches[at] & 1) << at;
        return mask;
    }
    #endif
    static inline uint64_t places_of(const uint8_t* block, uint8_t byte, uint8_t ignored_bits) {
        uint64_t places = 0;
        _Pragma("GCC unroll 4") for (int at = 0; at < 64; at += 16) {
            Sixteen bytes;
            memcpy(&bytes, block + at, 16);
            places |= mask_of((Sixteen)((bytes | ignored_bits) == byte)) << at;
        }
        return places;
    }
    """
    uint64_t places_of(const uint8_t* block, uint8_t byte, uint8_t ignored_bits) noexcept
    int lowest "__builtin_ctzll"(uint64_t) noexcept
    int ones "__builtin_popcountll"(uint64_t) noexcept
    const uint64_t ALL "(~0ULL)"

cdef enum:
    BLOCK = 64
    # The one bit in which a square bracket differs from a curly one.
    CURLY = 0x20
    MAX_INDEX_DIGITS = 9

# A walk through one container.
ctypedef struct Walk:
    const uint8_t* text
    Py_ssize_t size, block, depth
    # What the block leaves to the next: all ones inside a string, and 1 after a backslash.
    uint64_t in_string, escaped
    # The block's punctuation outside strings.
    uint64_t opens, closes, commas
    # Where the container's own items end in the block: at its commas and its last bracket.
    uint64_t ends

Span = tuple[int, int]


cpdef Py_ssize_t end_of(bytes text, Py_ssize_t start) noexcept:
    cdef const uint8_t* at = bytes_of(text)
    cdef Walk walk
    if at[start] == c'"':
        return end_of_string(text, start)
    if not is_container(at[start]):
        # A `bytes` has a zero after its end.
        while at[start] and at[start] != c"," and at[start] | CURLY != c"}":
            start += 1
        return start
    begin(&walk, text, start)
    while walk.depth:
        find_ends(&walk)
    while walk.ends & (walk.ends - 1):
        walk.ends &= walk.ends - 1
    return next_end(&walk) + 1


cpdef Py_ssize_t member(bytes text, Py_ssize_t start, bytes name) noexcept:
    return find_member(text, start, bytes_of(name) + 1, PyBytes_GET_SIZE(name) - 2)


cpdef Py_ssize_t element(bytes text, Py_ssize_t start, Py_ssize_t index) noexcept:
    cdef Walk walk
    if bytes_of(text)[start] != c"[" or not has_items(text, start):
        return -1
    if index < 0:
        index += count(text, start)
    if index <= 0:
        return -1 if index else start + 1
    begin(&walk, text, start)
    while walk.depth and ones(walk.ends) < index:
        index -= ones(walk.ends)
        find_ends(&walk)
    if ones(walk.ends) < index:
        return -1
    for _ in range(index):
        start = next_end(&walk)
    return start + 1 if walk.text[start] == c"," else -1


cpdef Py_ssize_t count(bytes text, Py_ssize_t start) noexcept:
    cdef Py_ssize_t total = 0
    cdef Walk walk
    if has_items(text, start):
        begin(&walk, text, start)
        while walk.depth:
            find_ends(&walk)
            total += ones(walk.ends)
    return total


cpdef list children(bytes text, Py_ssize_t start):
    cdef list found = []
    cdef bint has_names = bytes_of(text)[start] == c"{"
    cdef Py_ssize_t end = start
    cdef Walk walk
    if has_items(text, start):
        begin(&walk, text, start)
        while walk.depth or walk.ends:
            start = end_of_string(text, end + 1) + 1 if has_names else end + 1
            end = next_end(&walk)
            found.append((start, end))
    return found


cpdef list containers(bytes text, Py_ssize_t start):
    cdef list found = [start], opened = [0]
    cdef uint64_t brackets
    cdef Walk walk
    if not is_container(bytes_of(text)[start]):
        return []
    begin(&walk, text, start)
    while opened:
        read_block(&walk)
        brackets = walk.opens | walk.closes
        while brackets and opened:
            start = walk.block + lowest(brackets)
            brackets &= brackets - 1
            if is_container(walk.text[start]):
                opened.append(len(found))
                found.append(start)
            else:
                index = opened.pop()
                found[index] = (found[index], start + 1)
    return found


cpdef Py_ssize_t locate(bytes text, bytes path) noexcept:
    cdef const uint8_t* at = bytes_of(path)
    cdef Py_ssize_t size = PyBytes_GET_SIZE(path), start = 0, first, index
    cdef Py_ssize_t position = at[0] == c"$" or (at[0] == c"." and size == 1)
    while position < size and start >= 0:
        if at[position] == c"[":
            first = position = position + 1
            index = 0
            while c"0" <= at[position] <= c"9" and position - first < MAX_INDEX_DIGITS:
                index = index * 10 + at[position] - c"0"
                position += 1
            if position == first or at[position] != c"]":
                return -1
            position += 1
            start = element(text, start, index)
        elif at[position] == c"." or position == 0:
            first = position = position + (at[position] == c".")
            while is_plain(at[position]):
                position += 1
            if position == first:
                return -1
            start = find_member(text, start, at + first, position - first)
        else:
            return -1
    return start


cpdef bytes spliced(bytes text, Py_ssize_t start, Py_ssize_t end, bytes new):
    cdef Py_ssize_t added = len(new), rest = len(text) - end
    cdef bytes result = PyBytes_FromStringAndSize(NULL, start + added + rest)
    cdef char* out = PyBytes_AS_STRING(result)
    memcpy(out, bytes_of(text), start)
    memcpy(out + start, bytes_of(new), added)
    memcpy(out + start + added, bytes_of(text) + end, rest)
    return result


cdef Py_ssize_t find_member(
    bytes text, Py_ssize_t start, const uint8_t* name, Py_ssize_t length
) noexcept:
    """The name is without its quotes."""
    cdef const uint8_t* at = bytes_of(text)
    cdef Walk walk
    if at[start] != c"{" or not has_items(text, start):
        return -1
    begin(&walk, text, start)
    while at[start] != c"}" and start + length + 4 < walk.size:
        if at[start + length + 2] == c'"' and memcmp(at + start + 2, name, length) == 0:
            return start + length + 4
        start = next_end(&walk)
    return -1


cdef inline void begin(Walk* walk, bytes text, Py_ssize_t start) noexcept:
    walk.text, walk.size = bytes_of(text), PyBytes_GET_SIZE(text)
    walk.block, walk.depth = start + 1 - BLOCK, 1
    walk.in_string = walk.escaped = walk.ends = 0


cdef inline Py_ssize_t next_end(Walk* walk) noexcept:
    """There must be one left."""
    while not walk.ends:
        find_ends(walk)
    cdef int place = lowest(walk.ends)
    walk.ends &= walk.ends - 1
    return walk.block + place


cdef void find_ends(Walk* walk) noexcept:
    """In the next block."""
    read_block(walk)
    cdef uint64_t brackets = walk.opens | walk.closes, nested = ALL if walk.depth > 1 else 0, bit
    cdef Py_ssize_t depth = walk.depth, before
    while brackets:
        bit = brackets & -brackets
        brackets ^= bit
        before = depth
        depth += 1 if walk.opens & bit else -1
        if depth == 0:
            walk.depth, walk.ends = 0, walk.commas & ~nested & (bit - 1) | bit
            return
        # Between the first level and the second, all later bits change sides.
        nested ^= -bit if before + depth == 3 else 0
    walk.depth, walk.ends = depth, walk.commas & ~nested


cdef inline void read_block(Walk* walk) noexcept:
    cdef uint8_t[BLOCK] padded
    cdef uint64_t backslashes, escaped = walk.escaped, strings, bit
    walk.block += BLOCK
    cdef const uint8_t* block = walk.text + walk.block
    if walk.size - walk.block < BLOCK:
        memset(padded, 0, BLOCK)
        memcpy(padded, block, walk.size - walk.block)
        block = padded
    backslashes = places_of(block, c"\\", 0) & ~escaped
    walk.escaped = 0
    while backslashes:
        bit = backslashes & -backslashes
        escaped |= bit << 1
        walk.escaped = bit >> 63
        backslashes &= ~(bit | bit << 1)
    # A byte is in a string if an odd number of quotes come before it.
    strings = places_of(block, c'"', 0) & ~escaped
    strings ^= strings << 1
    strings ^= strings << 2
    strings ^= strings << 4
    strings ^= strings << 8
    strings ^= strings << 16
    strings ^= (strings << 32) ^ walk.in_string
    walk.in_string = -(strings >> 63)
    walk.opens = places_of(block, c"{", CURLY) & ~strings
    walk.closes = places_of(block, c"}", CURLY) & ~strings
    walk.commas = places_of(block, c",", 0) & ~strings


cdef Py_ssize_t end_of_string(bytes text, Py_ssize_t start) noexcept:
    cdef const uint8_t* at = bytes_of(text)
    cdef Py_ssize_t backslashes = 1
    while backslashes & 1:
        start = <const uint8_t*>memchr(at + start + 1, c'"', len(text) - start - 1) - at
        backslashes = 0
        while at[start - 1 - backslashes] == c"\\":
            backslashes += 1
    return start + 1


cdef inline const uint8_t* bytes_of(bytes text) noexcept:
    return <const uint8_t*>PyBytes_AS_STRING(text)


cdef inline bint is_container(uint8_t first) noexcept:
    return first | CURLY == c"{"


cdef inline bint has_items(bytes text, Py_ssize_t start) noexcept:
    return is_container(bytes_of(text)[start]) and bytes_of(text)[start + 1] | CURLY != c"}"


cdef inline bint is_plain(uint8_t byte) noexcept:
    return (
        c"a" <= byte | 0x20 <= c"z" or c"0" <= byte <= c"9" or byte == c"_" or byte == c"-"
        or byte > 127
    )
