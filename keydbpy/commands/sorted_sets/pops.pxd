from keydbpy.datatypes.sorted_sets cimport SortedSet
from keydbpy.engine.call cimport Call
