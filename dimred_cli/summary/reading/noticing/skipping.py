"""The flags that leave out some rows, for advice. They must also leave out whatever is left out already."""

import shlex
from dataclasses import dataclass

from dimred_cli.core.options import InputOptions
from dimred_cli.readers.source import Metadata


@dataclass(frozen=True)
class Skipping:
    options: InputOptions
    metadata: Metadata

    def first(self, rows: int) -> str:
        if self.options.no_header:
            return f"--skip-rows {self.metadata.lines_skipped + rows}"
        return f"--skip-after-header {self.metadata.lines_skipped + rows}"

    def last(self, rows: int) -> str:
        return f"--skip-footer {self.options.skip_footer + rows}"

    def labelled(self, column: str, label: str) -> str:
        if self.options.transpose:
            return f"--exclude {shlex.quote(label)}"
        return f"--where {shlex.quote(f'{column}!={label}')}"
