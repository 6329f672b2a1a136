"""Entry point for `python3 tools/package`."""

import sys
from pathlib import Path

if __name__ == "__main__":
    # Python puts this folder on the path; importing it as a package needs its parent there instead.
    sys.path[0] = str(Path(__file__).resolve().parent.parent)
    from package.cli import main

    sys.exit(main())
