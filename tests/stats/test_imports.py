import subprocess
import sys

from support import ROOT

SCRIPT = """
import importlib, pkgutil, sys
import dimred_cli.stats as stats
before = set(sys.modules)
for module in pkgutil.walk_packages(stats.__path__, "dimred_cli.stats."):
    importlib.import_module(module.name)
print(*(name for name in sys.modules if name not in before or not name.startswith("dimred_cli")))
"""
ALLOWED = ("dimred_cli.stats", *(f"dimred_cli.core.{name}" for name in ("errors", "arrays", "limits", "merging")))


def test_the_mathematics_loads_no_pyarrow_scipy_or_other_layer():
    loaded = subprocess.check_output([sys.executable, "-c", SCRIPT], cwd=ROOT, text=True).split()
    assert "dimred_cli.stats.rotation" in loaded
    assert not {"pyarrow", "pandas", "scipy"} & set(loaded)
    assert [name for name in loaded if name.startswith("dimred_cli") and not name.startswith(ALLOWED)] == []
