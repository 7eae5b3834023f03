import sys

from kernlet._cli import main

sys.exit(main())
