cimport cython
from keydbpy.engine.call cimport Call
from keydbpy.protocol.wire cimport small_number
from keydbpy.scripting.programs cimport Program
from keydbpy.scripting.runner cimport ScriptRunner

cdef Py_ssize_t _SHA_LENGTH
cdef int _BY_SOURCE, _BY_SHA
