cimport cython
from keydbpy.datatypes.sorted_sets cimport SortedSet
from keydbpy.engine.call cimport Call

cdef object ZSET

cdef list[object] _pop(Call call, bytes key, bint highest, cython.py_int count)
