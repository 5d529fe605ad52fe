cimport cython
from keydbpy.protocol.replies cimport (
    ErrorReply, MapReply, NullArray, Pairs, Push, SetReply, Several, Status
)
from keydbpy.protocol.wire cimport Buffer

cdef int _ARRAY, _INTEGER, _MAP, _SET, _PUSH, _VERBATIM

@cython.locals(status=Status)
cpdef write_reply(Buffer out, reply, int version)
cdef _write_uncommon(Buffer out, reply, int version)
cdef _write_items(Buffer out, int kind, Py_ssize_t count, list items, int version)
cdef _write_map(Buffer out, list items, int version)
cdef _write_pairs(Buffer out, list items, int version)
cdef _write_double(Buffer out, bytes digits, bint modern)
