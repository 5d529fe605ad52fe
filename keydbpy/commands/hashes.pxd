cimport cython
from keydbpy.datatypes.hashes cimport Hash, hash_of
from keydbpy.engine.call cimport Call

cdef object HASH

@cython.locals(added=Py_ssize_t)
cdef Py_ssize_t _set_fields(Call call, list[bytes] args, str name) except -1
