#!/usr/bin/env bash
# Runs the tests with each required package at its lower bound in pyproject.toml.
# Usage: oldest.sh PYTHON [TESTS], from the repository's root. Those versions have wheels for Python 3.11 and 3.12.
set -euo pipefail
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

"$1" -m venv "$work/venv"
python="$work/venv/bin/python"
"$python" - >"$work/oldest.txt" <<'END'
import tomllib
with open("pyproject.toml", "rb") as file:
    for requirement in tomllib.load(file)["project"]["dependencies"]:
        print(requirement.replace(">=", "=="))
END
"$python" -m pip install -q --constraint "$work/oldest.txt" -e ".[test]"
"$python" -m pytest -q -n auto --maxprocesses 8 --dist loadfile "${@:2}"
