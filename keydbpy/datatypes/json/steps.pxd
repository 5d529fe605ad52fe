from keydbpy.datatypes.json.scanner cimport children, containers, element, end_of, member
from keydbpy.datatypes.json.search cimport Search, Step

cdef class Member(Step):
    cdef readonly bytes name
    cpdef list take(self, Search search, tuple span)

cdef class Element(Step):
    cdef Py_ssize_t index
    cpdef list take(self, Search search, tuple span)

cdef list _at(bytes text, Py_ssize_t start)
