"""The `keydbpy` command. It reaches a server only as a client."""

import warnings

# Importing hiredis turns a free-threaded Python's GIL on, which is no news to this program's user.
warnings.filterwarnings("ignore", "The global interpreter lock", RuntimeWarning)
