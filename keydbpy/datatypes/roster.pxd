from cpython.ref cimport PyObject
from keydbpy.datatypes.compact cimport Compact
from keydbpy.datatypes.pages cimport Item, Page, byte
from keydbpy.datatypes.shelves cimport Shelf
from shards.native cimport i64

# What only a large collection, or one whose members have deadlines, pays for.
ctypedef struct Annex:
    Page* page  # of a small one
    Shelf* hashed  # NULL for a small one
    Shelf* ordered  # NULL for all but a large ranking
    size_t pages, count, weight  # of `hashed`
    PyObject* deadlines
    i64 member_deadline

cdef class Roster(Compact):
    # NULL, the only page, or the address of an annex plus 1. One word keeps the object at 48 bytes.
    cdef Page* _root

    cpdef Py_ssize_t length(self) except -1
    cpdef bint contains(self, bytes member) except -1
    cpdef held_by(self, bytes member)
    cpdef bint put(self, bytes member, held) except -1
    cpdef bint remove(self, bytes member) except -1
    cpdef Py_ssize_t remove_all(self, list members) except -1
    cpdef list members(self)
    cpdef list flat(self)
    cpdef bytes random_member(self)
    cpdef bint is_small(self) except -1

    cdef _held(self, byte* entry)
    cdef list _listed(self, bint with_held)
    cdef int _list_page(self, list found, Page* page, bint with_held) except -1
    cdef byte* _find(self, Item* member) noexcept
    cdef bint _put_hashed(self, Item* member, Item* held) except -1
    cdef int _prepare_removal(self, Item* member) except -1
    cdef bint _remove(self, Item* member) except -1
    cdef bint _remove_hashed(self, Item* member) except -1
    cdef int _enlarge(self, bint paired, bint ordered) except -1
    cdef Annex* _need_annex(self) except NULL

cdef inline Annex* annex_of(Roster roster) noexcept:
    return <Annex*>(<size_t>roster._root - 1) if <size_t>roster._root & 1 else NULL

cdef inline Page** only_page(Roster roster) noexcept:
    """Where a small collection keeps its page, which may be NULL. NULL for a large one."""
    cdef Annex* annex = annex_of(roster)
    if annex == NULL:
        return &roster._root
    return &annex.page if annex.hashed == NULL else NULL

cdef inline Roster deadlines_of(Roster roster):
    cdef Annex* annex = annex_of(roster)
    return None if annex == NULL or annex.deadlines == NULL else <Roster>annex.deadlines
