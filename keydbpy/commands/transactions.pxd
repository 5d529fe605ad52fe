from keydbpy.engine.call cimport Call
from keydbpy.engine.client cimport Client, Transaction
from keydbpy.engine.command cimport Command
from keydbpy.engine.dispatcher cimport Dispatcher
