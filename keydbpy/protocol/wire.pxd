cimport cython

cdef enum:
    MAX_AHEAD = 16

@cython.final
cdef class Buffer:
    cdef char* _bytes
    cdef Py_ssize_t _size, _capacity
    cdef public Py_ssize_t limit
    cdef bint _in_pieces
    cdef list _pieces  # None while there are none
    cdef Py_ssize_t _pieces_size
    cdef int _grow(self, Py_ssize_t more) except -1
    cdef inline bint _attaches(self, Py_ssize_t length) except -1
    cdef _add_piece(self, bytes piece)
    cdef _finish_piece(self)
    cpdef attach(self, bytes data)
    cpdef bint has_pieces(self) noexcept
    cpdef list take_pieces(self)
    cdef inline char* _room(self, Py_ssize_t more) except NULL
    cpdef Py_ssize_t size(self) noexcept
    cpdef write(self, bytes data)
    cpdef header(self, int kind, long long number)
    cpdef bulk(self, bytes data)
    cpdef command(self, list args)
    cpdef cut(self, Py_ssize_t size)
    cpdef bytes take(self, Py_ssize_t start=*)

@cython.final
cdef class Scanner:
    cdef readonly bytes data
    cdef public Py_ssize_t position
    cdef bytes _last_name
    # Requests that were read early, the next one's index, and where each starts.
    cdef list _ahead
    cdef int _next
    cdef Py_ssize_t[MAX_AHEAD + 1] _starts
    cpdef start(self, bytes data)
    cpdef list look_ahead(self)
    cpdef Py_ssize_t line_end(self) except -2
    cpdef list plain_request(self)
    cdef list _read(self, Py_ssize_t* position)

cpdef long small_number(bytes text) except -2
cpdef bytes digits_of(long long number)
