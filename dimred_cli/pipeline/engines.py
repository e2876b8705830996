"""Where the pieces of the input are read: on this machine's threads, or on a cluster."""

from dimred_cli.core.errors import UsageError, require_extra
from dimred_cli.engine.ordered import Engine
from dimred_cli.sources.base import Outline


def open_engine(scheduler: str | None, local: Engine) -> Engine:
    """`local` does whatever no cluster does. The caller closes the engine."""
    if not scheduler:
        return local
    require_extra("cluster", "distributed", "--scheduler")
    from dimred_cli.engine.cluster import Cluster

    return Cluster(local.threads, local.progress, address=scheduler)


def check_reach(outline: Outline, engine: Engine) -> None:
    if engine.remote and not outline.stamps:
        raise UsageError(
            f"--scheduler needs files that its workers can read in parts, and {outline.name} is not one: "
            "pipes, compressed or re-encoded text, workbooks and --transpose have a single reader. Use "
            "Parquet or plain CSV."
        )
    engine.require_files({stamp.path: stamp.size for stamp in outline.stamps or ()})
