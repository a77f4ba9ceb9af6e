"""`python -m fjperf`."""

import sys

from fjperf._cli import main

sys.exit(main())
