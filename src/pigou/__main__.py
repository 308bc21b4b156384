import sys

from pigou.cli import main

sys.exit(main())
