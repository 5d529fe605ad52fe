from keydbpy.datatypes.json.document cimport Document
from keydbpy.datatypes.json.selection cimport is_jsonpath
from keydbpy.datatypes.json.values cimport parse
from keydbpy.engine.call cimport Call

cdef object GENERIC

cpdef Document document_at(Call call, bytes key)
cpdef Document existing(Call call, bytes key)
cpdef save(Call call, bytes key, Document document, bytes text, bytes event)
cpdef tuple value_from(Call call, bytes text)
cpdef check_growth(Call call, Py_ssize_t before, bytes text)
cpdef check_depth(Call call, bytes text, bytes path, Py_ssize_t added_depth)
cdef _max_depth(Call call)
