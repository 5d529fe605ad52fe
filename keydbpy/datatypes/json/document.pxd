cimport cython
from keydbpy.datatypes.value cimport Value

@cython.final
cdef class Document(Value):
    cdef char* _block
    cdef bytes _long_text
    cdef Py_ssize_t _size
    cpdef bytes text(self)
    cpdef store(self, bytes text)
