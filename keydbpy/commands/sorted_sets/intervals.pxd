from keydbpy.datatypes.sorted_sets cimport SortedSet
