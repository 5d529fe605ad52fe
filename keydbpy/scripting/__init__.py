"""Lua scripts and function libraries."""
