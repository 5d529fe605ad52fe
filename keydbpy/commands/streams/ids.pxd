from keydbpy.datatypes.streams.ids cimport format_id, plain_id
