"""Where the pieces of the input are read: on this machine's threads, or on a cluster."""

from dimred_cli.core.errors import UsageError
from dimred_cli.readers.source import Metadata
from dimred_cli.runtime import executor as runtime_executor
from dimred_cli.runtime.executor import Executor


def open_executor(scheduler: str | None, local: Executor) -> Executor:
    """`local` does whatever no cluster does. The caller closes the engine."""
    return runtime_executor.open_executor(local.threads, scheduler, local.progress, local.may_fork)


def check_reach(metadata: Metadata, executor: Executor) -> None:
    if executor.remote and not metadata.file_versions:
        raise UsageError(
            f"--scheduler needs files that its workers can read in parts, and {metadata.name} is not one: "
            "pipes, compressed or re-encoded text, workbooks and --transpose have a single reader. Use "
            "Parquet or plain CSV."
        )
    executor.require_files({file_version.path: file_version.size for file_version in metadata.file_versions or ()})
