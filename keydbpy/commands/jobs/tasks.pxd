from keydbpy.cron.registry cimport Hint, hint_of
from keydbpy.cron.takers cimport Takers
from keydbpy.cron.tasks cimport Tasks
from keydbpy.datatypes.job cimport Job
from keydbpy.datatypes.job_dossier cimport OpenRun
from keydbpy.engine.call cimport Call
