from keydbpy.datatypes.hyperloglog.dense cimport place_of
from keydbpy.engine.call cimport Call
