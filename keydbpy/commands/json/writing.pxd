from keydbpy.commands.json.access cimport (
    check_depth, check_growth, document_at, existing, save, value_from,
)
from keydbpy.datatypes.json.document cimport Document
from keydbpy.datatypes.json.scanner cimport spliced
from keydbpy.datatypes.json.selection cimport is_root, plainly
from keydbpy.engine.call cimport Call
from shards.native cimport i64

cdef object GENERIC, OK
cdef i64 NO_DEADLINE

cdef bytes _whole(Call call, bytes json)
cdef bint _put(Call call, bytes key, Document document, bytes text, bytes event) except -1
cdef bytes _with_value(Call call, bytes old, bytes path, bytes json, bytes condition)
