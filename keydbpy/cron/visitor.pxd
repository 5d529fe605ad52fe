cimport cython
from keydbpy.cron.launcher cimport Launcher
from keydbpy.cron.registry cimport Hint, Registry
from keydbpy.cron.runner cimport Runner
from keydbpy.cron.settings cimport CronSettings
from keydbpy.datatypes.job cimport Job
from keydbpy.engine.call cimport Call
from keydbpy.engine.dispatcher cimport Dispatcher
from keydbpy.engine.entrance cimport Entrance
from keydbpy.engine.gates cimport Gates
from keydbpy.engine.router cimport Router
from keydbpy.engine.unit cimport Unit

@cython.final
cdef class Visitor:
    cdef readonly Runner runner
    cdef Dispatcher _dispatcher
    cdef Registry _registry
    cdef CronSettings _settings
    cpdef int visit(self, Hint hint) except -1
    @cython.locals(
        call=Call, entrance=Entrance, unit=Unit, launcher=Launcher, job=Job, name=bytes,
        router=Router,
    )
    cdef int _visit(self, Hint hint) except -1
    @cython.locals(call=Call, gates=Gates, has_chores=bint)
    cdef int _run_if_due(self, Hint hint, bytes name, Job job) except -1
