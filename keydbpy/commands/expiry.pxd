from keydbpy.commands.deadlines cimport expire_at, parse_deadline
from keydbpy.engine.call cimport Call
