"""Loads the plain Python twin of a module, whether or not the module is compiled."""

import runpy
from pathlib import Path
from types import SimpleNamespace

_ROOT = Path(__file__).resolve().parents[2]


def twin_of(module):
    source = _ROOT.joinpath(*module.__name__.split(".")).with_suffix(".py")
    return SimpleNamespace(**runpy.run_path(str(source)))
