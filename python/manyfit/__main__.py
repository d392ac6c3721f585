"""The `manyfit` command."""

import os
import signal
import sys

from . import _core


def main() -> None:
    # Python's own handler would run only after the command had finished.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    # As in `src/main.rs`.
    os.environ["NODEVICE_SELECT"] = "1"
    sys.exit(_core.main(["manyfit", *sys.argv[1:]]))


if __name__ == "__main__":
    main()
