from libc.stdint cimport uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy

ctypedef unsigned char byte

cdef extern from *:
    uint32_t __atomic_add_fetch(uint32_t*, uint32_t, int) nogil
    uint32_t __atomic_sub_fetch(uint32_t*, uint32_t, int) nogil
    uint32_t __atomic_load_n(uint32_t*, int) nogil
    int __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE

cdef enum:
    # An item's first byte. Below INTEGER it is the length of the text that follows.
    INTEGER = 0x80  # plus the number of bytes that follow, lowest first: 0 to 8
    DOUBLE = 0x89
    BLOB = 0x8A  # the address of a longer text follows
    MAX_DIGITS = 20
    # No page comes near this: the fullest holds a small hash.
    MAX_ENTRIES = 1024

# `size` bytes of entries follow it. An entry is a member's item and, if `paired`, one more.
ctypedef struct Page:
    uint32_t owners, size
    uint16_t count
    byte paired, has_blobs

# Its text follows it.
ctypedef struct Blob:
    uint32_t owners
    size_t length

# An item that is not yet in a page. Equal texts have equal codes, except for a blob's address.
ctypedef struct Item:
    const char* text
    size_t length, size
    byte[INTEGER] code

ctypedef struct Text:
    const char* start
    size_t length
    char[MAX_DIGITS] digits


# Whatever is shared begins with its count of owners. Only a sole owner may change it.

cdef inline void retain(void* shared) noexcept nogil:
    __atomic_add_fetch(<uint32_t*>shared, 1, __ATOMIC_ACQ_REL)

cdef inline bint is_shared(void* shared) noexcept nogil:
    return __atomic_load_n(<uint32_t*>shared, __ATOMIC_ACQUIRE) > 1

cdef inline bint let_go(void* shared) noexcept nogil:
    """Returns whether that was the last owner, who must free it."""
    return not is_shared(shared) or __atomic_sub_fetch(<uint32_t*>shared, 1, __ATOMIC_ACQ_REL) == 0


cdef inline byte* first_entry(Page* page) noexcept nogil:
    return <byte*>(page + 1)

cdef inline byte* entries_end(Page* page) noexcept nogil:
    return <byte*>(page + 1) + page.size

cdef inline byte* after_item(byte* item) noexcept nogil:
    if item[0] < INTEGER:
        return item + 1 + item[0]
    return item + 1 + (item[0] - INTEGER if item[0] < DOUBLE else 8)

cdef inline byte* after_entry(Page* page, byte* entry) noexcept nogil:
    return after_item(after_item(entry)) if page.paired else after_item(entry)

cdef inline byte* entry_at(Page* page, size_t index) noexcept nogil:
    cdef byte* entry = first_entry(page)
    while index:
        entry = after_entry(page, entry)
        index -= 1
    return entry

cdef inline uint64_t integer_in(byte* item) noexcept nogil:
    cdef uint64_t number = 0
    cdef int place = item[0] - INTEGER
    while place:
        number = number << 8 | item[place]
        place -= 1
    return number

cdef inline double score_of(byte* entry) noexcept nogil:
    cdef byte* item = after_item(entry)
    cdef double score
    if item[0] != DOUBLE:
        return <long long>integer_in(item)
    memcpy(&score, item + 1, sizeof(score))
    return score


cdef int encode_text(Item* item, bytes text) except -1
cdef void encode_score(Item* item, double score) noexcept
cdef void encode_stored(Item* item, byte* stored) noexcept
cdef void read_text(Text* text, byte* item) noexcept
cdef bytes bytes_of(byte* item)
cdef size_t hash_of(Item* item) noexcept
cdef size_t weight_of(byte* start, byte* end) noexcept

cdef Page* page_new(bint paired, size_t room) noexcept
cdef void page_release(Page* page) noexcept nogil
cdef int page_own(Page** page) except -1
cdef byte* page_find(Page* page, Item* member) noexcept
cdef int page_insert(Page** page, size_t offset, Item* member, Item* held) except -1
cdef int page_replace(Page** page, size_t offset, Item* held) except -1
cdef void page_delete(Page** page, size_t offset, size_t count) noexcept
cdef Page* page_part(Page* page, byte* sides, byte side) noexcept
cdef Page* page_joined(Page* first, Page* second) noexcept
