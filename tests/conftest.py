import os

import pytest
from hypothesis import HealthCheck, settings

# An unexpected exception or a NumPy warning then fails a test, where a user would get one line.
os.environ["DIMRED_DEBUG"] = "1"
os.environ["OPENBLAS_NUM_THREADS"] = "1"

settings.register_profile(
    "quick", max_examples=40, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.register_profile("long", settings.get_profile("quick"), max_examples=2_000, derandomize=False)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
