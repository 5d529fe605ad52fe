from keydbpy.engine.call cimport Call

cpdef bint is_redis(Call call) except -1
cpdef bint is_redis_resp3(Call call) except -1
