cimport cython
from keydbpy.datatypes.json.scanner cimport end_of, locate

cdef Py_ssize_t _MAX_PATH

cpdef bint is_jsonpath(bytes path) except -1
cpdef bint is_root(bytes path) except -1
@cython.locals(start=Py_ssize_t)
cpdef tuple plainly(bytes text, bytes path)
