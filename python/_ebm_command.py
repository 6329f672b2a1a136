"""The wheel's `ebm` command. It lies outside the package, so that it starts the program without importing that."""

import os
import signal
import sys


def main() -> None:
    # Python ignores this signal, and the program would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    folder = os.path.join(os.path.dirname(__file__), "ebm", "bin")
    # In a chroot with no /proc, this is how glibc learns where to look for the library.
    os.execve(os.path.join(folder, "ebm"), sys.argv, os.environ | {"LD_ORIGIN_PATH": folder})
