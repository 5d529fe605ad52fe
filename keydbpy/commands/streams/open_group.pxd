from keydbpy.datatypes.streams.ids cimport format_id
from keydbpy.engine.call cimport Call
