cimport cython
from keydbpy.engine.call cimport Call
from keydbpy.protocol.wire cimport digits_of, small_number
from shards.native cimport i64

cdef object STRING
cdef i64 _SMALL_STEP

@cython.locals(old=bytes, small=i64, total=i64)
cdef _add(Call call, bytes key, i64 increment)
