"""Runs commands: their declarations, the one dispatch path, and what each unit of work owes."""
