"""The bounds on documents and paths that no setting lifts."""

from typing import Final

from keydbpy.config.settings.json import DEEPEST

# Of arrays and objects inside each other. Code may recurse this deep, at four frames a level.
MAX_DEPTH: Final = DEEPEST
# Of a document's text, and of a reply's.
MAX_TEXT: Final = 512 * 2**20
MAX_PATH: Final = 128 * 1024
MAX_DESCENTS: Final = 20
# Of parentheses and filters inside each other.
MAX_FILTER_DEPTH: Final = 64
# Each value that a path looks at costs its bytes and `VISIT_COST`. One command may spend
# `BASE_BUDGET` on a document, and `PASSES` times the document's size.
VISIT_COST: Final = 64
BASE_BUDGET: Final = 32 * 2**20
PASSES: Final = 256
