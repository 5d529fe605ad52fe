cimport cython
from keydbpy.engine.call cimport Call
from keydbpy.engine.client cimport Client
from keydbpy.engine.command cimport Command

cpdef admit(Call call, Client client, Command command, list args)
cpdef nested_refusal(Call call, Client client, Command command, list args, flags)
