from keydbpy.datatypes.roster cimport Roster
