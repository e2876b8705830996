"""The steps of a fit, one at a time, for the tests of the steps themselves. Other tests use only `support`."""

import pyarrow as pa

from dimred_cli.core.options import Options
from dimred_cli.readers.opening import open_source
from dimred_cli.runtime.executor import Executor
from dimred_cli.summary.dataset import preprocess
from dimred_cli.summary.reading import Reader
from dimred_cli.summary.roles import resolve_schema


def options_of(command="pca", **values):
    return Options.from_values(values, command)


def summary_of(frame, options):
    source = open_source(pa.table(frame), options, Executor(1))
    return Reader(source, options, Executor(1)).summarize(resolve_schema(source, options))


def dataset_of(frame, command="pca", **values):
    options = options_of(command, **values)
    return preprocess(summary_of(frame, options), options)
