from keydbpy.datatypes.sorted_sets cimport SortedSet
from keydbpy.engine.call cimport Call
from keydbpy.protocol.numbers cimport try_double

cdef object ZSET
