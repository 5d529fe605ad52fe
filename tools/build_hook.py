"""Adds the compiled modules to a wheel, where there is a C compiler."""

import os
import runpy
from pathlib import Path

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class CompileHook(BuildHookInterface):
    def initialize(self, version, build_data):
        compiler = runpy.run_path(str(Path(self.root, "tools", "compiler.py")))
        wanted = version != "editable" and os.environ.get("KEYDBPY_COMPILE") != "0"
        if not wanted or not compiler["has_c_compiler"]():
            self.app.display_warning("keydbpy: leaving the code uncompiled")
            return
        output = compiler["build_in_subprocess"]()
        for path in output.rglob("*.so"):
            build_data["force_include"][str(path)] = str(path.relative_to(output))
        build_data["pure_python"] = False
        build_data["infer_tag"] = True
