import os
import sys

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

# These need a server, a browser or a POSIX process throughout, and some cannot even be imported on Windows.
POSIX_FILES = [
    "cli/test_faults.py",
    "cli/test_process.py",
    "cli/test_surroundings.py",
    "runtime/test_cluster.py",
    "writers/test_html.py",
    "runtime/test_s3.py",
    "runtime/test_s3_listings.py",
]
collect_ignore = POSIX_FILES if sys.platform == "win32" else []


def pytest_runtest_setup(item):
    # It loads NumPy, which must come after the variables above.
    from support import needs_posix

    if item.get_closest_marker("posix"):
        needs_posix()


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
