from keydbpy.engine.call cimport Call

cdef object OK, PONG
