from keydbpy.datatypes.json.compactor cimport compact
from keydbpy.datatypes.json.scanner cimport children

cpdef tuple parse(bytes text, max_depth)
