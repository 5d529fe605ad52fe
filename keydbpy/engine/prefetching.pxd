from keydbpy.engine.client cimport Client
from keydbpy.engine.dispatcher cimport Dispatcher

cpdef prefetch_keys(Dispatcher dispatcher, Client client, list requests)
