cimport cython

cdef int _VALUE_RUN, _LONG_RUN, _MAX_SHORT_ZEROS, _MAX_VALUES, _JOIN_STEPS, _REACH

@cython.locals(first=Py_ssize_t, position=Py_ssize_t, code=int, length=int, index=Py_ssize_t)
cpdef merge_into(bytearray registers, bytes runs)
cpdef bytes spell(int value, int length)

@cython.final
cdef class Editor:
    cdef readonly bytes runs
    cdef long long _max_size
    cdef Py_ssize_t _resume_position, _resume_first, _last_index
    @cython.locals(before=Py_ssize_t, position=Py_ssize_t, first=Py_ssize_t)
    cpdef raise_to(self, int index, int value)
    @cython.locals(before=Py_ssize_t, position=Py_ssize_t, first=Py_ssize_t, end=Py_ssize_t)
    cdef tuple _find(self, int index)

@cython.locals(length=int)
cdef bytes _join(bytes runs, Py_ssize_t position)
@cython.locals(code=int)
cdef int _length_at(bytes runs, Py_ssize_t position) except -1
cdef int _value(int code) noexcept
cdef int _size(int code) noexcept
