import numpy as np

from dimred_cli.stats.rows import row_hashes, scrambled, text_hashes


def test_scrambling_gives_the_first_output_of_splitmix64():
    assert scrambled(np.array([0x9E3779B97F4A7C15], dtype=np.uint64)).tolist() == [0xE220A8397B1DCDAF]


def test_a_hash_follows_the_names_and_ignores_the_sign_of_zero():
    values = np.array([[0.0, 1], [-0.0, 1], [1, 0]])
    hashes = row_hashes(values, text_hashes(["a", "b"]))
    assert hashes[0] == hashes[1] != hashes[2]
    assert (row_hashes(values[:, ::-1], text_hashes(["b", "a"])) == hashes).all()
