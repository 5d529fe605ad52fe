cimport cython
from keydbpy.engine.client cimport Client
from keydbpy.engine.command cimport Command
from keydbpy.engine.dispatcher cimport Dispatcher
from keydbpy.persistence.aof.records cimport RecordReader
from keydbpy.protocol.replies cimport ErrorReply
from shards.native cimport i64

@cython.final
cdef class Replay:
    # Other threads read `position`, so it stays an ordinary attribute.
    cdef dict __dict__
    cdef readonly i64 records, sound_to, unchecked_from
    cdef Dispatcher _dispatcher
    cdef Client _client
    @cython.locals(args=list, word=bytes)
    cpdef run(self, RecordReader reader)
    @cython.locals(command=Command)
    cdef _apply(self, i64 offset, list args)
