cimport cython
from keydbpy.datatypes.lists cimport List
from keydbpy.engine.call cimport Call

cdef object LIST

cpdef cython.py_int push(Call call, List value, list[bytes] args, bint left)
