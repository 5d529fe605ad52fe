cimport cython
from keydbpy.engine.call cimport Call
from keydbpy.protocol.wire cimport digits_of, small_number
from shards.native cimport i64

cdef object GENERIC, STRING
cdef i64 _USUAL_STEPS

@cython.locals(steps=i64)
cpdef i64 parse_deadline(bytes text, i64 unit, i64 base, str name, i64 least) except? -1
cpdef expire_at(Call call, bytes key, i64 when)
cpdef store_until(Call call, bytes key, bytes value, i64 when)
cpdef time_left(when, unit, base)
