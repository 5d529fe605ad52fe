cimport cython
from keydbpy.protocol.wire cimport digits_of, small_number
from shards.native cimport i64

cdef object _SMALL, _SMALLEST

@cython.locals(small=long, digits=bytes)
cpdef try_integer(bytes text)
@cython.locals(
    start=Py_ssize_t, position=Py_ssize_t, digit=int, whole=i64, divisor=i64, value=cython.double
)
cpdef try_double(bytes text)
cdef _try_any_double(bytes text)
cpdef bytes format_integer(value)
@cython.locals(whole=i64, shortest=str)
cpdef bytes format_double(cython.double value)
