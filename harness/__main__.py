"""`python -m harness`."""

import sys

if not sys.flags.safe_path:  # the working folder comes first, and may hold a sampling.py of its own
    sys.path.append(sys.path.pop(0))

from harness.cli import main

main()
