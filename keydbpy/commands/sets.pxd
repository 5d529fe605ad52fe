from keydbpy.datatypes.sets cimport Set
from keydbpy.engine.call cimport Call
