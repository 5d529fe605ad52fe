from keydbpy.commands.deadlines cimport expire_at, parse_deadline, time_left
from keydbpy.engine.call cimport Call
