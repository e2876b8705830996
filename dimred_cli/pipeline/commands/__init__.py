"""One specification for each command: its options, what it can write, what it needs, and its steps."""

from dimred_cli.core.options import InputOptions
from dimred_cli.pipeline.command import Command
from dimred_cli.pipeline.commands.apply import APPLY
from dimred_cli.pipeline.commands.fa import FA
from dimred_cli.pipeline.commands.lda import LDA
from dimred_cli.pipeline.commands.pca import PCA
from dimred_cli.pipeline.commands.select_k import SELECT_K
from dimred_cli.pipeline.commands.summarize import SUMMARIZE

__all__ = ["APPLY", "COMMANDS", "FA", "LDA", "PCA", "SELECT_K", "SUMMARIZE"]

_IN_ORDER: tuple[Command[InputOptions], ...] = (PCA, FA, LDA, SELECT_K, SUMMARIZE, APPLY)
COMMANDS = {command.name: command for command in _IN_ORDER}
