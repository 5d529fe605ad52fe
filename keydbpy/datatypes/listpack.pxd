# The items of a listpack, for the structures that hold them. `listpack.py` has the format.
# Only `checked_end` may be given bytes from outside: the others trust what they read.

from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize, PyBytes_GET_SIZE
from libc.stdint cimport INT64_MAX, int64_t, uint8_t, uint64_t
from libc.string cimport memcmp, memcpy

cdef enum:
    HEADER_SIZE = 6
    END_MARK = 0xFF
    UNCOUNTED = 0xFFFF
    MAX_DIGITS = 20

ctypedef struct Item:
    const char* text  # NULL for an integer
    int64_t number  # the integer, or the length of the text


cdef inline Item item_of(bytes element) noexcept:
    return compact(Item(PyBytes_AS_STRING(element), PyBytes_GET_SIZE(element)))


cdef inline Item compact(Item item) noexcept:
    """An integer if the text is the one way to spell it, so equal elements are equal bytes."""
    cdef bint negative = item.number > 0 and item.text[0] == c'-'
    cdef uint64_t magnitude = 0
    cdef int64_t place
    if not negative < item.number < MAX_DIGITS + negative:
        return item
    if item.text[negative] == c'0' and item.number > 1:
        return item
    for place in range(negative, item.number):
        if not c'0' <= item.text[place] <= c'9':
            return item
        magnitude = magnitude * 10 + (item.text[place] - c'0')
    if magnitude > <uint64_t>INT64_MAX + negative:
        return item
    return Item(NULL, <int64_t>(0 - magnitude if negative else magnitude))


cdef inline bint same_item(Item one, Item other) noexcept:
    if one.number != other.number or (one.text == NULL) != (other.text == NULL):
        return False
    return one.text == NULL or memcmp(one.text, other.text, one.number) == 0


cdef inline char* digits_before(char* end, uint64_t number) noexcept:
    while True:
        end -= 1
        end[0] = c'0' + number % 10
        number //= 10
        if number == 0:
            return end


cdef inline Item as_text(Item item, char* room) noexcept:
    """An integer is spelled in `room`, which has MAX_DIGITS bytes."""
    cdef char* start
    if item.text != NULL:
        return item
    if item.number >= 0:
        start = digits_before(room + MAX_DIGITS, item.number)
    else:
        start = digits_before(room + MAX_DIGITS, 0 - <uint64_t>item.number) - 1
        start[0] = c'-'
    return Item(start, room + MAX_DIGITS - start)


cdef inline bytes element_of(Item item):
    cdef char[MAX_DIGITS] room
    item = as_text(item, room)
    return PyBytes_FromStringAndSize(item.text, item.number)


# Writing. An item is its front, which is a code and the data, and then its back.

cdef inline size_t front_size(Item item) noexcept:
    cdef uint64_t magnitude = ~item.number if item.number < 0 else item.number
    if item.text != NULL:
        return item.number + (1 if item.number < 64 else 2 if item.number < 4096 else 5)
    if magnitude < 4096:
        return 1 if 0 <= item.number < 128 else 2
    return 3 if magnitude >> 15 == 0 else 4 if magnitude >> 23 == 0 else 9 if magnitude >> 31 else 5


cdef inline size_t back_size(size_t front) noexcept:
    if front < 128:
        return 1
    return 2 if front < 16383 else 3 if front < 2097151 else 4 if front < 268435455 else 5


cdef inline size_t stored_size(Item item) noexcept:
    cdef size_t front = front_size(item)
    return front + back_size(front)


cdef inline uint8_t back_byte(size_t front, size_t from_end) noexcept:
    return (front >> 7 * from_end & 0x7F) | (0x80 if from_end + 1 < back_size(front) else 0)


cdef inline void put_little_endian(uint8_t* at, uint64_t number, size_t width) noexcept:
    cdef size_t place
    for place in range(width):
        at[place] = number >> 8 * place


cdef inline uint8_t* put_item(uint8_t* at, Item item) noexcept:
    """Returns the end of what it wrote."""
    cdef size_t front = front_size(item), back = back_size(front), place
    if item.text != NULL:
        if item.number < 64:
            at[0] = 0x80 | item.number
        elif item.number < 4096:
            at[0], at[1] = 0xE0 | item.number >> 8, item.number
        else:
            at[0] = 0xF0
            put_little_endian(at + 1, item.number, 4)
        memcpy(at + front - item.number, item.text, item.number)
    elif front == 1:
        at[0] = item.number
    elif front == 2:
        at[0], at[1] = 0xC0 | (item.number >> 8 & 0x1F), item.number
    else:
        at[0] = 0xF4 if front == 9 else 0xF1 + front - 3
        put_little_endian(at + 1, item.number, front - 1)
    for place in range(back):
        at[front + place] = back_byte(front, back - 1 - place)
    return at + front + back


# Reading.

cdef inline uint64_t little_endian(const uint8_t* at, size_t width) noexcept:
    cdef uint64_t number = 0
    cdef size_t place
    for place in range(width):
        number |= <uint64_t>at[place] << 8 * place
    return number


cdef inline size_t front_at(const uint8_t* at) noexcept:
    cdef uint8_t code = at[0]
    if code < 0xC0:
        return 1 if code < 0x80 else 1 + (code & 0x3F)
    if code < 0xF0:
        return 2 if code < 0xE0 else 2 + ((code & 0x0F) << 8 | at[1])
    if code == 0xF0:
        return 5 + little_endian(at + 1, 4)
    return 9 if code == 0xF4 else 3 + code - 0xF1


cdef inline const uint8_t* after_item(const uint8_t* at) noexcept:
    cdef size_t front = front_at(at)
    return at + front + (1 if at[0] < 0xE0 else back_size(front))


cdef inline const uint8_t* before_item(const uint8_t* end) noexcept:
    """The start of the item that ends here."""
    cdef size_t front = 0, shift = 0
    while True:
        end -= 1
        front |= <size_t>(end[0] & 0x7F) << shift
        if end[0] < 0x80:
            return end - front
        shift += 7


cdef inline Item item_at(const uint8_t* at) noexcept:
    cdef uint8_t code = at[0]
    cdef size_t front = front_at(at), spare
    if code < 0x80:
        return Item(NULL, code)
    if code < 0xC0:
        return Item(<const char*>at + 1, front - 1)
    if code < 0xE0:
        return Item(NULL, (((code & 0x1F) << 8 | at[1]) ^ 0x1000) - 0x1000)
    if code < 0xF0:
        return Item(<const char*>at + 2, front - 2)
    if code == 0xF0:
        return Item(<const char*>at + 5, front - 5)
    spare = 8 * (9 - front)
    return Item(NULL, <int64_t>(little_endian(at + 1, front - 1) << spare) >> spare)


cdef inline const uint8_t* checked_end(const uint8_t* at, const uint8_t* limit) noexcept:
    """`after_item`, or NULL unless a whole item with Redis's back lies before `limit`."""
    cdef size_t room = limit - at, front, back, place
    if room and at[0] < 0xE0:
        # Nearly every item is one of these, which are short.
        front = front_at(at)
        return at + front + 1 if front < room and at[front] == front else NULL
    if room < 2 or at[0] > 0xF4 or (at[0] == 0xF0 and room < 5):
        return NULL
    front = front_at(at)
    back = back_size(front)
    if front + back > room:
        return NULL
    for place in range(back):
        if at[front + place] != back_byte(front, back - 1 - place):
            return NULL
    return at + front + back
