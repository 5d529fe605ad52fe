cimport cython

cdef object bisect_left, bisect_right
cdef Py_ssize_t _PAGE

@cython.final
cdef class Page:
    cdef readonly list ids, values
    cdef readonly Py_ssize_t generation

@cython.final
cdef class IdMap:
    cdef readonly Py_ssize_t size, generation
    cdef list _pages, _starts
    @cython.locals(twin=IdMap)
    cpdef IdMap copy(self)
    @cython.locals(page=Page, place=Py_ssize_t)
    cpdef get(self, entry_id)
    @cython.locals(page=Page)
    cpdef first(self)
    @cython.locals(page=Page)
    cpdef last(self)
    @cython.locals(page=Page)
    cpdef last_id(self)
    @cython.locals(page=Page)
    cpdef at_or_before(self, entry_id)
    @cython.locals(page=Page, place=Py_ssize_t)
    cpdef id_from(self, low)
    @cython.locals(page=Page, place=Py_ssize_t)
    cpdef put(self, entry_id, value)
    @cython.locals(page=Page, place=Py_ssize_t)
    cpdef pop(self, entry_id)
    cdef Py_ssize_t _page_for(self, entry_id) except -1
    @cython.locals(page=Page)
    cdef _append(self, entry_id, value)
    cdef _add_page(self, Py_ssize_t index, list ids, list values)
    @cython.locals(page=Page)
    cdef Page _own(self, Py_ssize_t index)
