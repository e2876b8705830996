"""dimred's maximum likelihood against factanal's on random models, many of them over-factored or small. Needs R."""

import subprocess
import tempfile
from pathlib import Path

import numpy as np

import dimred_cli

MODELS = 800
FACTANAL = """
for (path in sort(Sys.glob(file.path(commandArgs(TRUE)[1], "*.csv")))) {
  k <- as.integer(sub(".*-([0-9]+)[.]csv", "\\\\1", path))
  fit <- try(factanal(read.csv(path, header = FALSE), k, rotation = "none"), silent = TRUE)
  cat(if (inherits(fit, "try-error")) "nan" else format(fit$criteria[["objective"]], digits = 15), "\\n")
}
"""


def random_model(seed):
    random = np.random.default_rng(seed)
    p, factors = random.integers(6, 25), random.integers(1, 5)
    loadings = random.uniform(-0.9, 0.9, (factors, p)) * (random.random((factors, p)) < 0.6)
    n = random.choice([p + 8, 60, 150, 1_000])
    rows = random.standard_normal((n, factors)) @ loadings + random.standard_normal((n, p)) * random.uniform(0.3, 1, p)
    return rows, min(factors + random.integers(0, 4), max(k for k in range(p) if (p - k) ** 2 >= p + k))


def discrepancy(rows, k):
    summary = dimred_cli.fa(rows, k=k, rotation="none").summary
    n, p = rows.shape
    return summary["chi2"] / (n - 1 - (2 * p + 5) / 6 - 2 * k / 3), summary["converged"]


if __name__ == "__main__":
    models = [random_model(seed) for seed in range(MODELS)]
    own, converged = np.array([discrepancy(*model) for model in models]).T
    with tempfile.TemporaryDirectory() as folder:
        for number, (rows, k) in enumerate(models):
            np.savetxt(Path(folder, f"{number:04}-{k}.csv"), rows, delimiter=",")
        Path(folder, "fit.R").write_text(FACTANAL)
        theirs = np.array(subprocess.check_output(["Rscript", Path(folder, "fit.R"), folder], text=True).split(), float)
    print(f"{MODELS} models; dimred converged on {converged.sum():.0f}, factanal failed on {np.isnan(theirs).sum()}.")
    print(f"dimred's discrepancy is lower by over 1e-6 in {(own < theirs - 1e-6).sum()}", end=", ")
    print(f"and higher in {(own > theirs + 1e-6).sum()}: {np.flatnonzero(own > theirs + 1e-6).tolist()}")
