from pathlib import Path

import numpy as np
import pytest
from support import BFI, PENGUINS, ROOT, cli, close, noise, read, written


def test_a_damaged_or_newer_file_is_a_clear_error():
    text = Path(saved([noise(40, 4)])).read_text("utf-8")
    for content in (text[: len(text) // 2], text.replace('"rows": 40', '"rows": 41'), text[:40], "", "a,b\n1,2\n"):
        cli("pca", written("bad.dimred", content)).fails(1, "bad.dimred", "damaged")
    newer = text.replace('"format_version": 2', '"format_version": 3')
    cli("pca", written("new.dimred", newer)).fails(1, "newer release")
    cli("pca", written("windows.dimred", text.replace("\n", "\r\n"))).ok()


@pytest.mark.parametrize("version", [1, 2])
def test_every_released_format_still_opens(version):
    sources = (ROOT / f"tests/model/summary-{version}.dimred", PENGUINS)
    fits = (f"lda {source} --target species --json" for source in sources)
    assert_same(*(cli(line).json() for line in fits), "coefficients", "centroids")
    pairwise = cli(f"pca {ROOT}/tests/model/summary-gaps-{version}.dimred --standardize --variance -").table()
    close(pairwise["eigenvalue"], np.linalg.eigvalsh(read(BFI).loc[:, "A1":"A5"].corr())[::-1])
