"""The compiled twin of `compactor.py`, which documents it.

Compact text is never longer than its source, and a `bytes` has a zero after its end, which no
token takes. So only the copying of whole words checks for the end.
"""

from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from cpython.mem cimport PyMem_Calloc, PyMem_Free, PyMem_Realloc
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy, strchr, strncmp

from keydbpy.datatypes.json.errors import BAD_JSON, TOO_DEEP
from keydbpy.datatypes.json.limits import MAX_DEPTH
from keydbpy.protocol.replies import CommandError

cdef extern from *:
    """
    #if __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__
    #define in_text_order(word) __builtin_bswap64(word)
    #else
    #define in_text_order(word) (word)
    #endif
    """
    uint64_t in_text_order(uint64_t) noexcept
    int lowest "__builtin_ctzll"(uint64_t) noexcept
    const uint64_t EACH_BYTE "0x0101010101010101ULL"
    const uint64_t MIXER "0x9E3779B97F4A7C15ULL"

cdef enum:
    LEVELS = 256
    MAX_EXPONENT = 308
    # So many names are compared in pairs, and more through a table.
    FEW_NAMES = 12
    # Names that were chosen to collide are taken for repeats, which Python then sorts out.
    MAX_PROBES = 256

assert MAX_DEPTH < LEVELS

cdef const char* LETTERS = b'"\\bfnrt'
cdef const char* ESCAPED = b'"\\\b\f\n\r\t'
cdef const char* HEX = b"0123456789ABCDEF"

ctypedef struct Job:
    const uint8_t* at
    const uint8_t* end
    uint8_t* out
    # The hashes of the open objects' names.
    uint64_t* names
    Py_ssize_t name_count, name_room
    bint repeats


cpdef tuple compact(bytes text, Py_ssize_t max_depth):
    cdef bytes result = PyBytes_FromStringAndSize(NULL, len(text))
    cdef const uint8_t* at = <const uint8_t*>PyBytes_AS_STRING(text)
    cdef uint8_t* out = <uint8_t*>PyBytes_AS_STRING(result)
    cdef Job job = Job(at, at + len(text), out, NULL, 0, 0, False)
    cdef Py_ssize_t depth
    try:
        depth = copy_all(&job, min(max_depth, LEVELS - 1))
    finally:
        PyMem_Free(job.names)
    if job.out - out < len(text):
        result = PyBytes_FromStringAndSize(<char*>out, job.out - out)
    return result, depth, job.repeats


cdef Py_ssize_t copy_all(Job* job, Py_ssize_t max_depth) except -1:
    # For each open object where its names start, and -1 for an array.
    cdef Py_ssize_t[LEVELS] opened
    cdef Py_ssize_t depth = 0, deepest = 0
    cdef uint8_t byte
    while True:
        if depth and opened[depth] >= 0:
            copy_name(job)
        byte = peek(job)
        if byte == c"{" or byte == c"[":
            depth += 1
            if depth > max_depth:
                raise CommandError(TOO_DEEP)
            deepest = max(deepest, depth)
            opened[depth] = job.name_count if byte == c"{" else -1
            copy_byte(job)
            # A closing bracket is two after its opening one.
            if peek(job) != byte + 2:
                continue
        elif not copy_scalar(job, byte):
            raise CommandError(BAD_JSON)
        while depth and peek(job) == (c"]" if opened[depth] < 0 else c"}"):
            copy_byte(job)
            if opened[depth] >= 0:
                close_object(job, opened[depth])
            depth -= 1
        byte = peek(job)
        if depth == 0 and job.at == job.end:
            return deepest
        if depth == 0 or byte != c",":
            raise CommandError(BAD_JSON)
        copy_byte(job)


cdef inline uint8_t peek(Job* job) noexcept:
    """The next byte that is no space."""
    cdef const uint8_t* at = job.at
    while at[0] <= c" " and (at[0] == c" " or at[0] == c"\n" or at[0] == c"\t" or at[0] == c"\r"):
        at += 1
    job.at = at
    return at[0]


cdef inline void copy_byte(Job* job) noexcept:
    cdef uint8_t* out = job.out
    cdef const uint8_t* at = job.at
    job.out, job.at = out + 1, at + 1
    out[0] = at[0]


cdef inline bint copy_scalar(Job* job, uint8_t first) noexcept:
    if first == c'"':
        return copy_string(job)
    if first == c"t":
        return copy_word(job, b"true", 4)
    if first == c"f":
        return copy_word(job, b"false", 5)
    if first == c"n":
        return copy_word(job, b"null", 4)
    return copy_number(job)


cdef inline bint copy_word(Job* job, const char* word, size_t size) noexcept:
    if strncmp(<const char*>job.at, word, size):
        return False
    memcpy(job.out, word, size)
    job.at += size
    job.out += size
    return True


cdef bint copy_number(Job* job) noexcept:
    cdef const uint8_t* first = job.at + (job.at[0] == c"-")
    cdef const uint8_t* at = first + 1 if first[0] == c"0" else after_digits(first)
    cdef int64_t fraction = 0, exponent = 0
    cdef bint is_small
    if at == first:
        return False
    if at[0] == c".":
        fraction = after_digits(at + 1) - at - 1
        if fraction == 0:
            return False
        at += 1 + fraction
    if at[0] == c"e" or at[0] == c"E":
        is_small = at[1] == c"-"
        first = at = at + 1 + (is_small or at[1] == c"+")
        while c"0" <= at[0] <= c"9":
            exponent = 0 if is_small else exponent * 10 + at[0] - c"0"
            if exponent > MAX_EXPONENT + fraction:
                return False
            at += 1
        if at == first:
            return False
    if at - job.at == 2 and job.at[0] == c"-" and job.at[1] == c"0":
        job.at += 1
    memcpy(job.out, job.at, at - job.at)
    job.out += at - job.at
    job.at = at
    return True


cdef inline const uint8_t* after_digits(const uint8_t* at) noexcept:
    while c"0" <= at[0] <= c"9":
        at += 1
    return at


# Strings.

cdef inline bint copy_string(Job* job) noexcept:
    copy_byte(job)
    while True:
        copy_plain_words(job)
        if job.at[0] == c'"':
            copy_byte(job)
            return True
        if job.at[0] < c" ":
            return False
        if job.at[0] != c"\\":
            copy_byte(job)
        elif not copy_escape(job):
            return False


cdef inline void copy_plain_words(Job* job) noexcept:
    """Up to a quote, a backslash or a control character, or to near the end."""
    cdef const uint8_t* at = job.at
    cdef const uint8_t* end = job.end
    cdef uint8_t* out = job.out
    cdef uint64_t word, stops = 0
    cdef int plain
    while not stops and end - at >= 8:
        memcpy(&word, at, 8)
        memcpy(out, &word, 8)
        word = in_text_order(word)
        # A byte that is too small for a subtraction gets its top bit set.
        stops = word - 0x20 * EACH_BYTE
        stops |= (word ^ 0x22 * EACH_BYTE) - EACH_BYTE
        stops |= (word ^ 0x5C * EACH_BYTE) - EACH_BYTE
        stops &= ~word & 0x80 * EACH_BYTE
        plain = lowest(stops) >> 3 if stops else 8
        at += plain
        out += plain
    job.at, job.out = at, out


cdef bint copy_escape(Job* job) noexcept:
    cdef uint8_t letter = job.at[1]
    cdef int code, low
    if letter != c"u":
        if letter == c"/":
            job.at += 1
        elif letter and strchr(LETTERS, letter):
            copy_byte(job)
        else:
            return False
        copy_byte(job)
        return True
    code = take_code(job)
    if 0xD800 <= code < 0xDC00:
        low = take_code(job)
        if not 0xDC00 <= low < 0xE000:
            return False
        code = 0x10000 + ((code - 0xD800) << 10) + low - 0xDC00
    elif code < 0 or 0xDC00 <= code < 0xE000:
        return False
    job.out += put_character(job.out, code)
    return True


cdef int take_code(Job* job) noexcept:
    """Of a backslash, a `u` and four hex digits, or else -1."""
    cdef int code = 0, place
    cdef uint8_t digit
    if job.at[0] != c"\\" or job.at[1] != c"u":
        return -1
    for place in range(2, 6):
        digit = job.at[place]
        if c"0" <= digit <= c"9":
            code = code * 16 + digit - c"0"
        elif c"a" <= digit | 0x20 <= c"f":
            code = code * 16 + (digit | 0x20) - c"a" + 10
        else:
            return -1
    job.at += 6
    return code


cdef int put_character(uint8_t* out, uint32_t code) noexcept:
    """As `strings.quote` spells it. Returns its size."""
    cdef const char* escaped = strchr(ESCAPED, code) if 0 < code < 128 else NULL
    cdef int size = 1 + (code >= 0x80) + (code >= 0x800) + (code >= 0x10000), place
    if escaped:
        out[0], out[1] = c"\\", LETTERS[escaped - ESCAPED]
        return 2
    if code < c" ":
        memcpy(out, <const char*>b"\\u00", 4)
        out[4], out[5] = HEX[code >> 4], HEX[code & 15]
        return 6
    for place in range(size - 1, 0, -1):
        out[place] = 0x80 | code & 63
        code >>= 6
    out[0] = code if size == 1 else <uint8_t>(0xF00 >> size) | code
    return size


# Names.

cdef inline int copy_name(Job* job) except -1:
    cdef const uint8_t* name = job.out
    cdef uint64_t* moved
    if peek(job) != c'"' or not copy_string(job) or peek(job) != c":":
        raise CommandError(BAD_JSON)
    if job.name_count == job.name_room:
        job.name_room = max(2 * job.name_room, 64)
        moved = <uint64_t*>PyMem_Realloc(job.names, job.name_room * sizeof(uint64_t))
        if moved == NULL:
            raise MemoryError
        job.names = moved
    job.names[job.name_count] = hash_of(name + 1, job.out - name - 2)
    job.name_count += 1
    copy_byte(job)
    return 0


cdef inline uint64_t hash_of(const uint8_t* name, Py_ssize_t size) noexcept:
    """Never 0."""
    cdef uint64_t total = size, word
    cdef Py_ssize_t place
    while size >= 8:
        memcpy(&word, name, 8)
        total = (total ^ word) * MIXER
        total ^= total >> 32
        name += 8
        size -= 8
    for place in range(size):
        total = (total << 8 | total >> 56) ^ name[place]
    return total * MIXER or 1


cdef int close_object(Job* job, Py_ssize_t first) except -1:
    cdef Py_ssize_t count = job.name_count - first, one, other
    cdef const uint64_t* names = job.names + first
    job.name_count = first
    if count > FEW_NAMES:
        job.repeats |= may_repeat(names, count)
        return 0
    for one in range(count):
        for other in range(one):
            job.repeats |= names[one] == names[other]
    return 0


cdef bint may_repeat(const uint64_t* names, Py_ssize_t count) except -1:
    cdef int bits = 5, probes
    cdef size_t slot
    cdef Py_ssize_t index
    while (<Py_ssize_t>1 << bits) < 2 * count:
        bits += 1
    cdef uint64_t* table = <uint64_t*>PyMem_Calloc(<size_t>1 << bits, sizeof(uint64_t))
    if table == NULL:
        raise MemoryError
    try:
        for index in range(count):
            slot, probes = names[index] >> (64 - bits), 0
            while table[slot]:
                probes += 1
                if table[slot] == names[index] or probes > MAX_PROBES:
                    return True
                slot = (slot + 1) & ((<size_t>1 << bits) - 1)
            table[slot] = names[index]
        return False
    finally:
        PyMem_Free(table)
