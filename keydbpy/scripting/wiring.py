"""Connects scripting to a server."""

import lupa

from keydbpy.runtime.info import Fields
from keydbpy.runtime.node import Node
from keydbpy.scripting.service import Scripting


def install(node: Node) -> Scripting:
    scripting = Scripting(node.engine)
    build = {"lupa_version": lupa.__version__}  # type: ignore[attr-defined]
    node.info.add("server", lambda: build)
    node.info.add("memory", lambda: _memory_fields(scripting))
    node.info.add("stats", scripting.counters)
    node.info.resetters.append(scripting.reset_counters)
    return scripting


def _memory_fields(scripting: Scripting) -> Fields:
    script_states = sum(state.memory_used() for state in scripting.states.for_scripts)
    function_state = sum(state.memory_used() for state in scripting.states.for_functions)
    library_code = sum(map(len, scripting.libraries.sources()))
    return {
        "used_memory_lua": script_states,
        "used_memory_vm_eval": script_states,
        "used_memory_scripts_eval": scripting.cache.size,
        "number_of_cached_scripts": len(scripting.cache.scripts),
        "number_of_functions": len(scripting.libraries.functions),
        "number_of_libraries": len(scripting.libraries.by_name),
        "used_memory_vm_functions": function_state,
        "used_memory_vm_total": script_states + function_state,
        "used_memory_functions": library_code,
        "used_memory_scripts": scripting.cache.size + library_code,
    }
