# Makes em.json. Run it from the repository's root: Rscript tests/reference/em.R
library(lavaan)

fiml <- function(data) {
  fit <- lavCor(data, missing = "fiml", output = "fit", meanstructure = TRUE, em.h1.tol = 1e-10, em.h1.iter.max = 5000)
  found <- lavInspect(fit, "sampstat.h1")
  n <- lavInspect(fit, "nobs")
  list(n = n, means = unname(unclass(found$mean)), covariance = unname(unclass(found$cov)) * n / (n - 1))
}

bfi <- read.csv("sample_data/bfi.csv")
bfi <- bfi[, which(names(bfi) == "A1"):which(names(bfi) == "O5")]

# Each row lacks one of three sets of tests, so none is complete.
forms <- read.csv("sample_data/holzinger.csv")[, -(1:2)]
forms[outer(seq_len(nrow(forms)) - 1, 0:8, function(row, column) row %% 3 == column %% 3)] <- NA

jsonlite::write_json(list(bfi = fiml(bfi), forms = fiml(forms)), "tests/reference/em.json", digits = 10, auto_unbox = TRUE)
