cimport cython
from keydbpy.datatypes.json.scanner cimport end_of
from keydbpy.protocol.wire cimport Buffer

cdef Py_ssize_t _MAX_TEXT

@cython.locals(
    out=Buffer, position=Py_ssize_t, end=Py_ssize_t, depth=Py_ssize_t, byte=cython.uchar,
    is_open=bint,
)
cpdef bytes laid_out(bytes text, bytes indent, bytes newline, bytes space)
cdef _break_line(Buffer out, bytes newline, bytes indent, Py_ssize_t depth)
