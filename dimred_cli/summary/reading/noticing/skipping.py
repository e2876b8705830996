"""The flags that leave out some rows, for advice. They must also leave out whatever is left out already."""

import shlex

from dimred_cli.core.frozen import frozen
from dimred_cli.core.options import InputOptions
from dimred_cli.sources.base import Outline


@frozen
class Skipping:
    options: InputOptions
    outline: Outline

    def first(self, rows: int) -> str:
        if self.options.no_header:
            return f"--skip-rows {self.outline.lines_skipped + rows}"
        return f"--skip-after-header {self.outline.lines_skipped + rows}"

    def last(self, rows: int) -> str:
        return f"--skip-footer {self.options.skip_footer + rows}"

    def labelled(self, column: str, label: str) -> str:
        if self.options.transpose:
            return f"--exclude {shlex.quote(label)}"
        return f"--where {shlex.quote(f'{column}!={label}')}"
