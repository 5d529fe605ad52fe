cdef class Switch:
    cdef public bint active
