cimport cython

@cython.final
cdef class Buffer:
    cdef char* _bytes
    cdef Py_ssize_t _size, _capacity
    cdef char* _room(self, Py_ssize_t more) except NULL
    cpdef Py_ssize_t size(self) noexcept
    cpdef write(self, bytes data)
    cpdef header(self, int kind, long long number)
    cpdef bulk(self, bytes data)
    cpdef command(self, list args)
    cpdef bytes take(self)

@cython.final
cdef class Scanner:
    cdef public bytes data
    cdef public Py_ssize_t position
    cdef bytes _last_name
    cpdef list plain_request(self)

cpdef long small_number(bytes text) except -2
cpdef bytes digits_of(long long number)
