cimport cython
from shards.native cimport i64

cdef i64 VISIT_COST

cdef class Step:
    cpdef list take(self, Search search, tuple span)

@cython.final
cdef class Search:
    cdef readonly bytes text
    cdef readonly bint is_jsonpath, changes_members, has_branched
    cdef readonly object dead_end
    cdef readonly dict comparands
    cdef i64 _budget
    @cython.locals(step=Step, found=list, spans=list, has_branched=bint, has_descended=bint)
    cpdef list follow(self, steps)
    @cython.locals(start=i64, end=i64)
    cpdef list paid_for(self, list spans)
    @cython.locals(first=int)
    cpdef bint opens_with(self, tuple span, bytes brackets) except -1
