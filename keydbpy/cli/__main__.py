import sys

from keydbpy.cli.main import main

sys.exit(main())
