cimport cython
from keydbpy.datatypes.streams.ids cimport format_id, make_id
from keydbpy.datatypes.streams.stream cimport Stream
from keydbpy.engine.call cimport Call

cdef object MAX_ID, STREAM, STREAM_NODE_MAX_BYTES, STREAM_NODE_MAX_ENTRIES
cdef frozenset POLICIES
cdef dict _IDMP_LENGTHS
cdef long long _NOT_GIVEN

@cython.final
cdef class Trimming:
    cdef bytes strategy, policy
    cdef object threshold
    cdef bint approximate, minds_groups
    cdef long long limit
    cdef cython.py_int take(self, list[bytes] args, cython.py_int position)
    cdef check(self, Call call, bint required)
    cdef cython.py_int _take_other(self, list[bytes] args, cython.py_int position, bytes word)
    cdef cython.py_int apply(self, Call call, bytes key, Stream stream)

cdef tuple _wanted_ids(Call call, bytes text)
cdef cython.py_int _next_id(Stream stream, cython.py_int lowest, cython.py_int highest)
