cimport cython
from keydbpy.datatypes.json.numbers cimport number_of
from keydbpy.datatypes.json.scanner cimport children
from keydbpy.datatypes.json.search cimport Search, Step

cdef bytes _KINDS

cdef class Test:
    cpdef list passing(self, Search search, list spans, bint in_array)

cdef class Comparison(Test):
    cdef tuple steps
    cdef object holds, other
    @cython.locals(text=bytes, other_text=bytes, kind=int, start=Py_ssize_t, end=Py_ssize_t)
    cpdef list passing(self, Search search, list spans, bint in_array)
    cdef bytes _other_text(self, Search search)

cdef list _paid_for(Search search, list spans)
@cython.locals(step=Step, found=list)
cdef list _reached(Search search, tuple span, tuple steps)
cdef _ordered(bytes scalar)
