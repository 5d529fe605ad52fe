cimport cython
from keydbpy.engine.call cimport Call
from keydbpy.protocol.wire cimport digits_of, small_number
from shards.native cimport i64

cdef object _STRING_EVENT

@cython.locals(old=bytes, small=i64)
cdef _add(Call call, bytes key, increment)
