from keydbpy.engine.call cimport Call
