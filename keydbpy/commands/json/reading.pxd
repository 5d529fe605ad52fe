from keydbpy.commands.json.access cimport document_at
from keydbpy.datatypes.json.document cimport Document
from keydbpy.datatypes.json.scanner cimport count
from keydbpy.datatypes.json.selection cimport is_jsonpath, plainly
from keydbpy.engine.call cimport Call

cdef bytes _json_at(bytes text, bytes path)
