#!/usr/bin/env bash
# Runs the portable tests on Windows Python under Wine. Usage: wine.sh PYTHON FOLDER [pytest's arguments]
# PYTHON is this machine's own, for its pip. FOLDER keeps Windows Python and Wine's files between runs.
set -euo pipefail
cd "$(dirname "$0")/.."
host_python=$1
mkdir -p "$2"
folder=$(realpath "$2")
shift 2
windows=$folder/python

for program in wine micromamba x86_64-w64-mingw32-g++; do
  command -v $program >/dev/null || { echo "error: this needs $program. See docs/windows.md." >&2; exit 1; }
done

# NumPy needs Microsoft's own C library, which conda-forge supplies, and not Wine's.
export WINEPREFIX=$folder/prefix WINEDEBUG=-all WINEDLLOVERRIDES="ucrtbase=n,b;mscoree,mshtml="
export WINEPATH="Z:$windows;Z:$windows/Library/bin" LC_ALL=C.UTF-8 PYTHONPATH="Z:$PWD"
# Compiling the libraries anew would add many seconds to each process.
unset PYTHONDONTWRITEBYTECODE

# pip reads conditions for this machine, so it would miss the two packages that only Windows needs.
requirements=$("$host_python" - <<'END'
import tomllib

with open("pyproject.toml", "rb") as file:
    project = tomllib.load(file)["project"]
extras = [line for name in ("plot", "formats", "sklearn", "test") for line in project["optional-dependencies"][name]]
# The browser test does not run here.
lines = [line for line in project["dependencies"] + extras if not line.startswith((project["name"], "selenium"))]
print(*lines, "colorama", "tzdata", sep="\n")
END
)

if [ "$requirements" != "$(cat "$folder/installed.txt" 2>/dev/null)" ]; then
  rm -rf "$windows" "$folder/installed.txt"
  micromamba create -y -q -p "$windows" --platform win-64 --override-channels -c conda-forge python=3.12
  # The first hides Lib, and the second makes a call that Wine lacks.
  rm -rf "$windows/lib" "$windows/DLLs/_wmi.pyd"
  # odfpy is published without a wheel.
  "$host_python" -m pip wheel -q --no-deps --wheel-dir "$folder/wheels" odfpy
  "$host_python" -m pip install -q --no-compile --target "$windows/Lib/site-packages" --find-links "$folder/wheels" \
    --platform win_amd64 --python-version 3.12 --only-binary=:all: -r <(echo "$requirements")
  wine winecfg -v win10 </dev/null 2>&1 | cat
  echo "$requirements" >"$folder/installed.txt"
fi

x86_64-w64-mingw32-g++ -shared -static -std=c++17 -O3 -DDIMRED_HAS_TO_CHARS -DPy_LIMITED_API=0x030B0000 \
  -I"$windows/include" dimred_cli/kernel/cpp/module.cpp -L"$windows/libs" -lpython3 -o dimred_cli/kernel/_compiled.pyd

# The reader of workbooks takes random bytes from a library that Wine 8 lacks, so an older call supplies them.
x86_64-w64-mingw32-g++ -shared -static -x c++ - -o "$windows/bcryptprimitives.dll" <<'END'
extern "C" unsigned char SystemFunction036(void*, unsigned long);
extern "C" __declspec(dllexport) int ProcessPrng(void* bytes, unsigned long long count) { return SystemFunction036(bytes, count); }
END

# Under Wine, Python starts only if its output is a pipe or a terminal.
run() { wine "$windows/python.exe" "$@" </dev/null 2>&1 | cat; }
run -m dimred_cli --version
run -X utf8 -m pytest -q -p no:cacheprovider "$@"
