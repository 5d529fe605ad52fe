# Its presence has `native.pyx` compiled.
