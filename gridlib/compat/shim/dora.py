"""What `import dora` finds once gridlib.compat.install() has put this folder on the path."""

import os
import sys

from gridlib.compat.names import populate
from gridlib.compat.spellings import add_to_mains_and_xps

add_to_mains_and_xps()  # A child process has this folder on its path without `install`.
populate(sys.modules[__name__])

# For the Python processes that the project starts.
_paths = [os.path.dirname(__file__), *os.environ.get("PYTHONPATH", "").split(os.pathsep)]
os.environ["PYTHONPATH"] = os.pathsep.join(dict.fromkeys(filter(None, _paths)))
