from keydbpy.cron.queues cimport Taker
from keydbpy.cron.registry cimport Hint, hint_of
from keydbpy.cron.takers cimport Takers, refusal_of
from keydbpy.cron.tasks cimport Tasks
from keydbpy.datatypes.job cimport Job
from keydbpy.datatypes.job_dossier cimport OpenRun, read_token
from keydbpy.engine.call cimport Call
from keydbpy.protocol.numbers cimport try_integer
