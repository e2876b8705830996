import pickle

import numpy as np
import pyarrow as pa
import pytest

from dimred_cli.readers.transpose import HeldCells, Stretch


@pytest.mark.parametrize("spellings", [["007", "1.50", "", None, " NA", "한글", "0.30000000000000004"], [""], [None]])
@pytest.mark.parametrize("samples", [range(100), range(37, 83), range(99, 100)])
def test_any_cell_comes_back_as_written_after_pickling(spellings, samples):
    table = np.random.default_rng(0).choice(np.array(spellings, dtype=object), (400, 100))
    stretches = [Stretch.of([pa.array(sample, pa.string()) for sample in part.T]) for part in np.split(table, [1, 300])]
    cells = pickle.loads(pickle.dumps(HeldCells(tuple(stretches))))
    variables = [399, 0, 299, 300, 1]
    texts = cells.texts(variables, samples)
    assert [text.to_pylist() for text in texts] == table[variables, samples.start : samples.stop].tolist()
