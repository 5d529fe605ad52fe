"""The process: its command line, and the assembly of all the parts."""
