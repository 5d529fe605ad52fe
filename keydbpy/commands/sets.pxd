from keydbpy.datatypes.sets cimport Set, set_of
from keydbpy.engine.call cimport Call
