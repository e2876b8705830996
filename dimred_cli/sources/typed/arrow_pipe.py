"""An Arrow stream in a pipe or a compressed file, which can be read only once and so is held whole."""

import pyarrow as pa

from dimred_cli.core.errors import DataError, reason_of
from dimred_cli.core.options import InputOptions
from dimred_cli.sources.base import Source
from dimred_cli.sources.holding import require_room_for_arrow_stream
from dimred_cli.sources.typed.tables import open_table
from dimred_cli.sources.unpacking import compression_of, unpacked
from dimred_cli.system.location import Location


def open_arrow_pipe(location: Location, options: InputOptions) -> Source:
    name = location.input_name
    batches = []
    size = 0
    try:
        with location.open() as file, unpacked(file, compression_of(location)) as contents:
            reader = pa.ipc.open_stream(contents)
            for batch in reader:
                batches.append(batch)
                size += batch.get_total_buffer_size()
                require_room_for_arrow_stream(name, size)
    except (OSError, pa.ArrowException) as error:
        raise DataError(f"Cannot read {name} as an Arrow stream: {reason_of(error)}. Check that it is whole.") from None
    return open_table(pa.Table.from_batches(batches, reader.schema), name, options)
