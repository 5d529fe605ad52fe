from keydbpy.engine.call cimport Call
from keydbpy.engine.client cimport Client
from keydbpy.engine.command cimport Command
from shards.native cimport i64

cpdef admit(Call call, Client client, Command command, list args)
cpdef nested_refusal(Call call, Client client, Command command, list args, i64 flags)
