from keydbpy.commands.json.access cimport existing, save
from keydbpy.commands.json.dialect cimport is_redis_resp3
from keydbpy.datatypes.json.document cimport Document
from keydbpy.datatypes.json.numbers cimport sum_of
from keydbpy.datatypes.json.scanner cimport spliced
from keydbpy.datatypes.json.selection cimport is_jsonpath, plainly
from keydbpy.engine.call cimport Call
from keydbpy.protocol.numbers cimport try_integer

cdef _calculate(Call call, list[bytes] args, bint adds, bytes event)
cdef bytes _result(bytes number, operand, bint adds)
cdef _operand(bytes json)
