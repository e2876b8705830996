#!/usr/bin/env bash
# Installs from an sdist, a wheel and a git URL must get the kernel, and one without a compiler must still work.
# Usage: installs.sh PYTHON, from the repository's root. That Python has dimred's dependencies, `build` and pip.
set -euo pipefail
python=$(realpath --no-symlinks "$1")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# A copy has nothing that an earlier build left behind.
mkdir "$work/tree"
tar -c --exclude '*.so' --exclude __pycache__ dimred_cli pyproject.toml setup.py README.md | tar -x -C "$work/tree"
cp sample_data/iris.csv "$work"
cd "$work"
git -C tree init -q
git -C tree add .
git -C tree -c user.name=dimred -c user.email=dimred@localhost commit -q -m "The source"
"$python" -m build --outdir dist tree >build.log 2>&1 || { cat build.log; exit 1; }

check() {
  local name=$1 source=$2 expected=$3
  "$python" -m pip install -q --no-deps --no-cache-dir --target "$name" "$source"
  version=$(cd "$name" && "$python" -m dimred_cli --version)
  echo "$name: $version"
  [[ $version == *"($expected"* ]]
  (cd "$name" && "$python" -m dimred_cli pca ../iris.csv --standardize --k 2 --scores -) >"$name.csv"
  cmp wheel.csv "$name.csv"
  (cd "$name" && "$python" -m dimred_cli pca ../iris.csv --language ko --html page.html --quiet)
  grep -q 주성분분석 "$name/page.html"
}

check wheel dist/*.whl "compiled kernel"
check sdist dist/*.tar.gz "compiled kernel"
check git "git+file://$work/tree" "compiled kernel"
CC=/no/compiler CXX=/no/compiler check no-compiler dist/*.tar.gz "no compiled kernel"
