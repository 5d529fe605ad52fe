from keydbpy.commands.lists cimport push
from keydbpy.datatypes.lists cimport List
from keydbpy.engine.call cimport Call

cdef object LIST

cdef bytes _pop(Call call, bytes key, bint left)
