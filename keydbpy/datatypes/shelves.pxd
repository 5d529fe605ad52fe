from libc.stdint cimport uint32_t
from keydbpy.datatypes.pages cimport Page

cdef enum:
    SHELF_PAGES = 256

ctypedef struct Link:
    void* child
    # The entries beneath it, and in a ranking the lowest of their scores.
    size_t count
    double lowest

# `length` links follow it. Those of a top shelf lead to shelves, and theirs to pages.
ctypedef struct Shelf:
    uint32_t owners, length, capacity, is_top

cdef inline Link* links(Shelf* shelf) noexcept nogil:
    return <Link*>(shelf + 1)

cdef inline Shelf* shelf_at(Shelf* top, size_t index) noexcept nogil:
    return <Shelf*>links(top)[index].child

cdef inline Page* page_at(Shelf* shelf, size_t index) noexcept nogil:
    return <Page*>links(shelf)[index].child

cdef Shelf* shelf_new(bint is_top, size_t capacity) except NULL
cdef Shelf* top_with_empty_page(bint paired) except NULL
cdef int shelf_own(Shelf** shelf, size_t more) except -1
cdef Link* own_path(Shelf** top, size_t shelf, size_t page) except NULL
cdef void shelf_insert(Shelf* shelf, size_t index, Link link) noexcept
cdef void shelf_delete(Shelf** shelf, size_t index) noexcept
cdef void shelf_release(Shelf* shelf) noexcept nogil
cdef int dispose_of(Shelf* top) except -1
