"""One thing to write, and where."""

import os
from dataclasses import dataclass
from typing import Literal

STDOUT = "-"

Kind = Literal["table", "report", "answer", "scree", "json", "model", "figure", "page"]


@dataclass(frozen=True)
class Order:
    kind: Kind
    path: str
    # The flag that asked, for messages.
    flag: str
    # Of a table or a figure.
    name: str = ""
    format: str = ""
    compression: str | None = None
    # Skipped rather than refused where it is unavailable.
    optional: bool = False


def is_stream(path: str) -> bool:
    return path == STDOUT or (os.path.exists(path) and not os.path.isfile(path) and not os.path.isdir(path))
