from keydbpy.engine.call cimport Call

cdef object OK, STRING

cdef _store(Call call, bytes key, bytes value)
