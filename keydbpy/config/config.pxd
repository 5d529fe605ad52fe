cdef class Config:
    cdef dict __dict__
    cdef dict _values
