cimport cython
from keydbpy.datatypes.sets cimport Set, set_of
from keydbpy.engine.call cimport Call

cdef object SET

@cython.locals(added=Py_ssize_t)
cdef Py_ssize_t _add(Call call, Set value, list[bytes] args) except -1
