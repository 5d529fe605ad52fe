from keydbpy.datatypes.hyperloglog.counter cimport is_counter
from keydbpy.datatypes.hyperloglog.dense cimport place_of
from keydbpy.engine.call cimport Call

cdef object counter

cdef _counter(Call call, bytes key)
