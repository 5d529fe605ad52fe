"""Two levels of links to the pages of a large collection.

A copy of the collection shares the top shelf. A change first replaces whatever is shared on its
path: the top, one shelf and one page. So neither costs more than a few thousand pointers.
"""

cimport cython
from libc.string cimport memcpy, memmove
from keydbpy.datatypes.pages cimport is_shared, let_go, page_new, page_release, retain
from shards.heap cimport heap_alloc, heap_free, heap_realloc

from keydbpy.datatypes.disposal import free_in_background

cdef enum:
    # A collection with more shelves than this is freed in the background.
    FREED_INLINE = 2


cdef Shelf* shelf_new(bint is_top, size_t capacity) except NULL:
    cdef Shelf* shelf = <Shelf*>heap_alloc(sizeof(Shelf) + capacity * sizeof(Link))
    if shelf == NULL:
        raise MemoryError
    shelf[0] = Shelf(1, 0, capacity, is_top)
    return shelf


cdef Shelf* top_with_empty_page(bint paired) except NULL:
    cdef Shelf* top = shelf_new(True, 1)
    cdef Page* page
    try:
        shelf_insert(top, 0, Link(shelf_new(False, 1), 0, 0))
        page = page_new(paired, 0)
        if page == NULL:
            raise MemoryError
    except MemoryError:
        shelf_release(top)
        raise
    shelf_insert(shelf_at(top, 0), 0, Link(page, 0, 0))
    return top


cdef int shelf_own(Shelf** shelf, size_t more) except -1:
    """Make it safe to change, with room for `more` links. That may move it."""
    cdef Shelf* old = shelf[0]
    cdef size_t index, needed = old.length + more
    if not is_shared(old):
        if needed > old.capacity and not resize(shelf, needed + needed // 4):
            raise MemoryError
        return 0
    shelf[0] = shelf_new(old.is_top, needed)
    shelf[0].length = old.length
    memcpy(links(shelf[0]), links(old), old.length * sizeof(Link))
    for index in range(old.length):
        retain(links(old)[index].child)
    shelf_release(old)
    return 0


cdef Link* own_path(Shelf** top, size_t shelf, size_t page) except NULL:
    """The link to a page, safe to change. The page itself may still be shared."""
    if is_shared(top[0]):
        shelf_own(top, 0)
    if is_shared(shelf_at(top[0], shelf)):
        shelf_own(<Shelf**>&links(top[0])[shelf].child, 0)
    return links(shelf_at(top[0], shelf)) + page


cdef void shelf_insert(Shelf* shelf, size_t index, Link link) noexcept:
    """Into a shelf that is owned and has the room."""
    cdef Link* place = links(shelf) + index
    memmove(place + 1, place, (shelf.length - index) * sizeof(Link))
    place[0] = link
    shelf.length += 1


cdef void shelf_delete(Shelf** shelf, size_t index) noexcept:
    """From a shelf that is owned. The link's child is released."""
    cdef Link* place = links(shelf[0]) + index
    release_child(shelf[0], index)
    shelf[0].length -= 1
    memmove(place, place + 1, (shelf[0].length - index) * sizeof(Link))
    if shelf[0].length < shelf[0].capacity // 4:
        resize(shelf, shelf[0].capacity // 2)


cdef void shelf_release(Shelf* shelf) noexcept nogil:
    if let_go(shelf):
        free_shelf(shelf)


cdef int dispose_of(Shelf* top) except -1:
    """`shelf_release`, in bounded time."""
    cdef Remains remains
    if top == NULL or not let_go(top):
        return 0
    if top.length <= FREED_INLINE:
        free_shelf(top)
    else:
        remains = Remains.__new__(Remains)
        remains.top = top
        free_in_background(remains)
    return 0


@cython.final
cdef class Remains:
    """The shelves of a collection that is gone, as `disposal.Blocks`."""

    cdef Shelf* top

    def __dealloc__(self):
        if self.top != NULL:
            free_shelf(self.top)

    def __len__(self):
        return 0 if self.top == NULL else self.top.length

    def pop(self):
        if not len(self):
            raise IndexError
        self.top.length -= 1
        with nogil:
            release_child(self.top, self.top.length)


cdef void free_shelf(Shelf* shelf) noexcept nogil:
    cdef size_t index
    for index in range(shelf.length):
        release_child(shelf, index)
    heap_free(shelf)


cdef inline void release_child(Shelf* shelf, size_t index) noexcept nogil:
    if shelf.is_top:
        shelf_release(shelf_at(shelf, index))
    else:
        page_release(page_at(shelf, index))


cdef bint resize(Shelf** shelf, size_t capacity) noexcept:
    cdef Shelf* moved = <Shelf*>heap_realloc(shelf[0], sizeof(Shelf) + capacity * sizeof(Link))
    if moved != NULL:
        moved.capacity = capacity
        shelf[0] = moved
    return moved != NULL
