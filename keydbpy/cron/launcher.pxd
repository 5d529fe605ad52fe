cimport cython
from keydbpy.cron.settings cimport CronSettings
from keydbpy.datatypes.job cimport Job
from keydbpy.datatypes.job_plan cimport Plan
from keydbpy.engine.call cimport Call
from keydbpy.engine.client cimport Client, User
from keydbpy.scripting.programs cimport Program
from keydbpy.scripting.run cimport JobContext
from keydbpy.scripting.runner cimport ScriptRunner
from shards.native cimport i64

cdef object local_date_and_time

@cython.final
cdef class Launcher:
    cdef readonly Client client
    cdef readonly bint refused, stopped
    cdef public bint is_to_pause
    cdef ScriptRunner _scripts
    cdef CronSettings _settings
    cpdef i64 locks_for(self, Plan plan) except -1
    @cython.locals(timeout=i64, context=JobContext)
    cpdef launch(self, Call call, bytes name, Job job, User owner, User user, i64 due, i64 attempt)
    cdef Program _program(self, Plan plan)
