"""Seeded files for the benchmarks, made once and kept in benchmarks/data or $DIMRED_BENCH_DATA."""

import os
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

FOLDER = Path(os.environ.get("DIMRED_BENCH_DATA") or Path(__file__).parent / "data")
SAMPLES = Path(__file__).parent.parent / "sample_data"
FACTORS = CLASSES = 10

# Rows, columns, and whether there is a column of classes.
SHAPES = {
    "tall": (1_000_000, 100, True),
    "taller": (10_000_000, 100, True),
    "precise": (400_000, 100, True),
    "wide": (500, 20_000, False),
    "survey": (20_000, 200, False),
    "inventory": (3_000, 300, False),
    "square": (20_000, 2_000, False),
    "broad": (200_000, 500, False),
}


def blocks(rows, columns, labelled, decimals=4):
    """Yield tables of rows drawn from ten factors and noise. With four decimals, a value is about 7.4 bytes as text."""
    random = np.random.default_rng(0)
    loadings = random.normal(0, 0.1, (FACTORS, columns))
    loadings[np.arange(columns) % FACTORS, np.arange(columns)] = random.uniform(0.6, 1.2, columns)
    centres = random.normal(0, 0.5, (CLASSES, FACTORS))
    step = 5_000_000 // columns
    for start in range(0, rows, step):
        count = min(step, rows - start)
        classes = random.integers(CLASSES, size=count)
        factors = random.standard_normal((count, FACTORS)) + centres[classes] * labelled
        values = 3 * (factors @ loadings + random.standard_normal((count, columns))) + 10
        if decimals:
            values = values.round(decimals)
        table = pa.table({f"x{at + 1}": column for at, column in enumerate(np.asfortranarray(values).T)})
        yield table.append_column("label", pa.array([f"c{code}" for code in classes])) if labelled else table


def write_embeddings(path, rows=1_000_000, length=768, step=50_000):
    """Write lists of float32 with an identifier, in the one row group that pyarrow gives a table of this size."""
    random = np.random.default_rng(0)
    loadings = (random.standard_normal((100, length)) / np.sqrt(np.arange(1, 101))[:, None]).astype(np.float32)
    offsets = np.arange(step + 1, dtype=np.int32) * length
    lists = []
    for _ in range(rows // step):
        values = random.standard_normal((step, 100), np.float32) @ loadings
        values += random.standard_normal((step, length), np.float32)
        lists.append(pa.ListArray.from_arrays(offsets, values.ravel()))
    pa.parquet.write_table(pa.table({"id": np.arange(rows), "emb": pa.chunked_array(lists)}), path)


def input_path(name):
    """Return the path of an input such as tall.csv or tall.parquet, writing the file if necessary."""
    path = FOLDER / name
    if not path.exists():
        FOLDER.mkdir(parents=True, exist_ok=True)
        unfinished = path.with_suffix(".part")
        if path.stem == "embeddings":
            write_embeddings(unfinished)
        else:
            _write_columns(unfinished, path.stem, path.suffix)
        unfinished.rename(path)
    return path


def _write_columns(path, shape, suffix):
    writer = None
    is_precise = shape == "precise"
    for table in blocks(*SHAPES[shape], decimals=None if is_precise else 4):
        writer = writer or _writer(path, table.schema, suffix, is_precise)
        writer.write_table(table)
    writer.close()


def square_input_path(dtype):
    """Return the path of a .npy file of 12,000 × 12,000: fifty components, each 0.9 times the last, and noise."""
    path = FOLDER / f"both_{dtype}.npy"
    if not path.exists():
        FOLDER.mkdir(parents=True, exist_ok=True)
        random = np.random.default_rng(0)
        side = 12_000
        loadings = random.standard_normal((50, side)) * 0.9 ** np.arange(50)[:, None]
        unfinished = path.with_suffix(".part")
        array = np.lib.format.open_memmap(unfinished, "w+", dtype, (side, side))
        for rows in np.split(array, 24):
            rows[:] = random.standard_normal((len(rows), 50)) @ loadings + random.standard_normal(rows.shape) + 10
        array.flush()
        unfinished.rename(path)
    return path


def _writer(path, schema, suffix, is_precise):
    if suffix == ".parquet":
        return pa.parquet.ParquetWriter(path, schema, compression="zstd")
    options = {"quoting_style": "needed", "eol": "\r\n"} if is_precise else {"quoting_style": "none"}
    return pa.csv.CSVWriter(str(path), schema, write_options=pa.csv.WriteOptions(**options))
