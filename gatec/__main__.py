"""`python -m gatec` is the `gatec` command."""

import sys

from gatec.cli import main

sys.exit(main())
