# cython: cdivision=True
"""Members packed end to end in one allocation, which copies of a collection share.

This is the storage beneath `roster.pyx` and `ranking.pyx`, whose twins need none. A function
that takes the address of a page's pointer may move the page. One that fails changes nothing.
"""

from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize, PyBytes_GET_SIZE
from libc.string cimport memcmp, memmove
from shards.heap cimport heap_alloc, heap_free, heap_realloc, heap_size

cdef extern from "Python.h":
    ctypedef struct PyHash_FuncDef:
        Py_hash_t (*hash)(const void*, Py_ssize_t) noexcept
    PyHash_FuncDef* PyHash_GetFuncDef()

# Python's own, whose secret key keeps clients from aiming many members at one page.
cdef PyHash_FuncDef* hashing = PyHash_GetFuncDef()


# Items.

cdef int encode_text(Item* item, bytes text) except -1:
    """The item is good for as long as `text` lives."""
    cdef uint64_t number
    if text is None:
        raise TypeError("a member must be bytes")
    item.text = PyBytes_AS_STRING(text)
    item.length = PyBytes_GET_SIZE(text)
    if item.length >= INTEGER:
        item.code[0] = BLOB
        item.size = 9
    elif is_integer(item.text, item.length, &number):
        encode_integer(item, number)
    else:
        item.code[0] = item.length
        memcpy(&item.code[1], item.text, item.length)
        item.size = 1 + item.length
    return 0


cdef inline bint is_integer(const char* text, size_t length, uint64_t* number) noexcept:
    """Whether it is the one spelling of a number that is not negative and surely fits."""
    cdef size_t place
    if not 0 < length < MAX_DIGITS or (text[0] == c"0" and length > 1):
        return False
    number[0] = 0
    for place in range(length):
        if not c"0" <= text[place] <= c"9":
            return False
        number[0] = number[0] * 10 + (text[place] - c"0")
    return True


cdef inline void encode_integer(Item* item, uint64_t number) noexcept:
    item.size = 1
    while number:
        item.code[item.size] = number & 0xFF
        item.size += 1
        number >>= 8
    item.code[0] = INTEGER + item.size - 1


cdef void encode_score(Item* item, double score) noexcept:
    if 0 <= score < 2.0**53 and score == <long long>score:
        encode_integer(item, <long long>score)
    else:
        item.code[0] = DOUBLE
        memcpy(&item.code[1], &score, sizeof(score))
        item.size = 9


cdef void encode_stored(Item* item, byte* stored) noexcept:
    """The item is good for as long as its page holds `stored`."""
    item.size = after_item(stored) - stored
    memcpy(item.code, stored, item.size)
    if stored[0] == BLOB:
        item.text = <char*>(blob_in(stored) + 1)
        item.length = blob_in(stored).length


cdef void read_text(Text* text, byte* item) noexcept:
    cdef uint64_t number
    if item[0] < INTEGER:
        text.start, text.length = <char*>item + 1, item[0]
    elif item[0] == BLOB:
        text.start, text.length = <char*>(blob_in(item) + 1), blob_in(item).length
    else:
        number = integer_in(item)
        text.length = 0
        while number or not text.length:
            text.length += 1
            text.digits[MAX_DIGITS - text.length] = c"0" + number % 10
            number //= 10
        text.start = &text.digits[MAX_DIGITS - text.length]


cdef bytes bytes_of(byte* item):
    cdef Text text
    read_text(&text, item)
    return PyBytes_FromStringAndSize(text.start, text.length)


cdef size_t hash_of(Item* item) noexcept:
    if item.code[0] == BLOB:
        return hashing.hash(item.text, item.length)
    return hashing.hash(item.code, item.size)


cdef size_t weight_of(byte* start, byte* end) noexcept:
    """The bytes that these items take, with their blobs."""
    cdef size_t weight = end - start
    while start < end:
        if start[0] == BLOB:
            weight += heap_size(blob_in(start))
        start = after_item(start)
    return weight


# Blobs.

cdef inline Blob* blob_in(byte* item) noexcept nogil:
    cdef Blob* blob
    memcpy(&blob, item + 1, sizeof(blob))
    return blob


cdef inline bint give_blob(Item* item) noexcept:
    """Complete the code of an item that is about to be stored. False without memory."""
    cdef Blob* blob
    if item.code[0] != BLOB:
        return True
    blob = <Blob*>heap_alloc(sizeof(Blob) + item.length)
    if blob == NULL:
        return False
    blob[0] = Blob(1, item.length)
    memcpy(blob + 1, item.text, item.length)
    memcpy(&item.code[1], &blob, sizeof(blob))
    return True


cdef void release_blobs(byte* start, byte* end) noexcept nogil:
    while start < end:
        if start[0] == BLOB and let_go(blob_in(start)):
            heap_free(blob_in(start))
        start = after_item(start)


# Pages.

cdef Page* page_new(bint paired, size_t room) noexcept:
    """NULL without memory."""
    cdef Page* page = <Page*>heap_alloc(sizeof(Page) + room)
    if page != NULL:
        page[0] = Page(1, 0, 0, paired, False)
    return page


cdef void page_release(Page* page) noexcept nogil:
    if page != NULL and let_go(page):
        if page.has_blobs:
            release_blobs(first_entry(page), entries_end(page))
        heap_free(page)


cdef int page_own(Page** page) except -1:
    """Make it safe to change. Its entries keep their offsets."""
    cdef Page* shared = page[0]
    cdef Page* own
    if is_shared(shared):
        own = page_new(shared.paired, shared.size)
        if own == NULL:
            raise MemoryError
        append(own, shared, first_entry(shared), shared.size, shared.count)
        page[0] = own
        page_release(shared)
    return 0


cdef byte* page_find(Page* page, Item* member) noexcept:
    """The member's entry, or NULL."""
    cdef byte* entry = first_entry(page)
    cdef byte* end = entries_end(page)
    cdef byte head = member.code[0]
    cdef size_t last = member.size - 1
    while entry < end:
        if entry[0] == head:
            if head == BLOB:
                if blob_in(entry).length == member.length:
                    if memcmp(blob_in(entry) + 1, member.text, member.length) == 0:
                        return entry
            # Members of one length mostly differ at their ends.
            elif entry[last] == member.code[last] and memcmp(entry, member.code, last) == 0:
                return entry
        entry = after_entry(page, entry)
    return NULL


cdef int page_insert(Page** page, size_t offset, Item* member, Item* held) except -1:
    """`held` is NULL for a set. A page that is NULL is made."""
    cdef size_t size = member.size + (0 if held == NULL else held.size)
    cdef byte* entry
    if page[0] == NULL:
        page[0] = page_new(held != NULL, size)
        if page[0] == NULL:
            raise MemoryError
    elif page[0].paired != (held != NULL):
        raise TypeError("either every member holds something or none does")
    else:
        make_room(page, size)
    if page[0].count == MAX_ENTRIES or not give_blob(member):
        raise MemoryError
    if held != NULL and not give_blob(held):
        release_blobs(member.code, &member.code[0] + member.size)
        raise MemoryError
    entry = resize_gap(page[0], offset, 0, size)
    store(page[0], entry, member)
    if held != NULL:
        store(page[0], entry + member.size, held)
    page[0].count += 1
    return 0


cdef int page_replace(Page** page, size_t offset, Item* held) except -1:
    """Overwrite the item at `offset`."""
    cdef byte* old = first_entry(page[0]) + offset
    cdef size_t old_size = after_item(old) - old
    make_room(page, held.size - old_size if held.size > old_size else 0)
    if not give_blob(held):
        raise MemoryError
    old = first_entry(page[0]) + offset
    release_blobs(old, old + old_size)
    store(page[0], resize_gap(page[0], offset, old_size, held.size), held)
    if held.size < old_size:
        trim(page)
    return 0


cdef void page_delete(Page** page, size_t offset, size_t count) noexcept:
    """Delete `count` entries from a page that is owned."""
    cdef byte* start = first_entry(page[0]) + offset
    cdef byte* end = start
    page[0].count -= count
    while count:
        end = after_entry(page[0], end)
        count -= 1
    if page[0].has_blobs:
        release_blobs(start, end)
    resize_gap(page[0], offset, end - start, 0)
    trim(page)


cdef Page* page_part(Page* page, byte* sides, byte side) noexcept:
    """A new page of the entries whose byte in `sides` is `side`, or NULL without memory."""
    cdef byte* entry = first_entry(page)
    cdef byte* following
    cdef size_t index, size = 0
    for index in range(page.count):
        following = after_entry(page, entry)
        if sides[index] == side:
            size += following - entry
        entry = following
    cdef Page* part = page_new(page.paired, size)
    entry = first_entry(page)
    for index in range(0 if part == NULL else page.count):
        following = after_entry(page, entry)
        if sides[index] == side:
            append(part, page, entry, following - entry, 1)
        entry = following
    return part


cdef Page* page_joined(Page* first, Page* second) noexcept:
    """A new page of the entries of both, or NULL without memory."""
    cdef Page* joined = NULL
    if first.count + second.count <= MAX_ENTRIES:
        joined = page_new(first.paired, first.size + second.size)
    if joined != NULL:
        append(joined, first, first_entry(first), first.size, first.count)
        append(joined, second, first_entry(second), second.size, second.count)
    return joined


cdef inline void append(Page* page, Page* origin, byte* start, size_t size, size_t count) noexcept:
    """Copy entries of another page into one that has the room."""
    cdef byte* item = start
    memcpy(entries_end(page), start, size)
    page.size += size
    page.count += count
    while origin.has_blobs and item < start + size:
        if item[0] == BLOB:
            retain(blob_in(item))
            page.has_blobs = True
        item = after_item(item)


cdef inline void store(Page* page, byte* place, Item* item) noexcept:
    memcpy(place, item.code, item.size)
    if item.code[0] == BLOB:
        page.has_blobs = True


cdef inline int make_room(Page** page, size_t more) except -1:
    cdef void* grown
    page_own(page)
    if more and sizeof(Page) + page[0].size + more > heap_size(page[0]):
        grown = heap_realloc(page[0], sizeof(Page) + page[0].size + more)
        if grown == NULL:
            raise MemoryError
        page[0] = <Page*>grown
    return 0


cdef inline byte* resize_gap(Page* page, size_t offset, size_t old, size_t new) noexcept:
    cdef byte* gap = first_entry(page) + offset
    if new != old:
        memmove(gap + new, gap + old, page.size - offset - old)
        page.size += new - old
    return gap


cdef inline void trim(Page** page) noexcept:
    """Give back the room of a page that is a third empty, if there is the memory to move it."""
    cdef size_t needed = sizeof(Page) + page[0].size
    cdef void* smaller
    if needed + needed // 2 + 32 < heap_size(page[0]):
        smaller = heap_alloc(needed)
        if smaller != NULL:
            memcpy(smaller, page[0], needed)
            heap_free(page[0])
            page[0] = <Page*>smaller
