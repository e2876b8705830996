#!/usr/bin/env bash
# The R peers come from the system's packages. Where that needs a password, this only says how.
set -euo pipefail

packages="r-base-core r-cran-data.table r-cran-psych libopenblas0-pthread"
if Rscript -e 'library(data.table); library(psych)' >/dev/null 2>&1; then
  exit 0
elif [ "$(id -u)" = 0 ] && command -v apt-get >/dev/null; then
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $packages
else
  echo "The R peers will be skipped. On Debian or Ubuntu: sudo apt-get install $packages" >&2
fi
