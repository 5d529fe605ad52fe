"""The compiled twin of `lzf.py`."""

from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from libc.string cimport memcpy

from keydbpy.persistence.rdb.format import RdbError

cdef enum:
    # Three bytes can stand for 264.
    MOST_GROWTH = 88


cpdef bytes decompress(bytes data, size):
    cdef bytes out
    if 0 <= size <= len(data) * MOST_GROWTH:
        out = PyBytes_FromStringAndSize(NULL, size)
        if expand(data, len(data), PyBytes_AS_STRING(out), size):
            return out
    raise RdbError("a compressed string is damaged")


cdef bint expand(const unsigned char* data, size_t end, char* out, size_t size) noexcept:
    cdef size_t position = 0, written = 0, control, count, distance, index
    while position < end:
        control = data[position]
        position += 1
        if control < 32:
            count = control + 1
            if count > end - position or count > size - written:
                return False
            memcpy(out + written, data + position, count)
            position += count
        else:
            count = (control >> 5) + 2
            if count == 9 and position < end:
                count += data[position]
                position += 1
            if position == end:
                return False
            distance = ((control & 31) << 8) + data[position] + 1
            position += 1
            if distance > written or count > size - written:
                return False
            # Byte by byte, because it may overlap its own output.
            for index in range(written, written + count):
                out[index] = out[index - distance]
        written += count
    return written == size
