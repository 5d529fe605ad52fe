cimport cython
from keydbpy.datatypes.roster cimport Roster

cdef class Set(Roster):
    cpdef list members(self)
    cpdef bint is_small(self) except -1

@cython.locals(value=Set)
cpdef Set set_of(members)
cpdef bint are_few_integers(list members) except -1
cpdef list in_listing_order(list members)
