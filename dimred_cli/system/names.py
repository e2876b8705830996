"""What a local path means on this platform, and whether another program holds its file."""

import os
import re
import sys

from dimred_cli.core.errors import DataError

IS_WINDOWS = sys.platform == "win32"
SEPARATORS = ("\\", "/") if IS_WINDOWS else ("/",)

_FORBIDDEN_ON_WINDOWS = re.compile(r'[<>:"|?*]')
_HELD = "it is open in another program, such as Excel. Close it there"


def at_home(path: str) -> str:
    """The path with ~ expanded. Windows would take ~draft.csv for the home of a user of that name."""
    if IS_WINDOWS and not path.startswith(("~/", "~\\")):
        return path
    return os.path.expanduser(path)


def is_null_device(path: str) -> bool:
    if IS_WINDOWS:
        return path.lower() in ("nul", "nul:", r"\\.\nul", "/dev/null")
    return path == os.devnull


def require_readable(path: str) -> None:
    if sys.platform == "win32":
        from dimred_cli.system import windows

        if windows.is_held(path, windows.READING):
            raise DataError(f"Cannot read {path}: {_HELD}, or give a copy.")


def require_replaceable(path: str) -> None:
    """Raise now for what Windows would refuse only when the finished file is renamed."""
    if sys.platform == "win32":
        from dimred_cli.system import windows

        if forbidden := _FORBIDDEN_ON_WINDOWS.search(os.path.splitdrive(path)[1]):
            raise DataError(f"Cannot write {path}: Windows allows no {forbidden[0]} in a name. Choose another.")
        if windows.is_held(path, windows.REPLACING):
            raise DataError(f"Cannot write {path}: {_HELD}, or write to another path.")
