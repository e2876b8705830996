# Writes questionnaires.json. Run it from the project's root.
suppressMessages({library(psych); library(GPArotation); library(jsonlite)})
set.seed(1)
items <- read.csv("sample_data/bfi.csv")[, paste0(rep(c("A", "C", "E", "N", "O"), each = 5), 1:5)]
described <- describe(items, type = 2)
keys <- list(agree = c("-A1", "A2", "A3", "A4", "A5"), open = c("O1", "-O2", "O3", "O4", "-O5"))
scores <- scoreItems(keys, items, impute = "none", min = 1, max = 6)$scores
alphas <- scoreItems(keys, na.omit(items), min = 1, max = 6)$alpha

ability <- na.omit(read.csv("sample_data/ability.csv"))
general <- omega(ability, 4, fm = "ml", plot = FALSE, flip = FALSE)
holzinger <- read.csv("sample_data/holzinger.csv")
holzinger <- holzinger[, !names(holzinger) %in% c("id", "school")]
least_squares <- omega(holzinger, 3, fm = "minres", plot = FALSE)
summarised <- function(found) {
  loadings <- unclass(found$schmid$sl)[, seq_len(1 + ncol(found$schmid$phi))]
  list(loadings = loadings, omega_h = found$omega_h, omega_total = found$omega.tot,
       ecv = sum(loadings[, 1]^2) / sum(loadings^2))
}

# GPArotation finds a criterion by its name.
vgQ.bigeomin <- function(L) {
  groups <- GPArotation:::vgQ.geomin(L[, -1])
  list(Gq = cbind(0, groups$Gq), f = groups$f, Method = "Bi-geomin")
}
unrotated <- unclass(factanal(ability, 4, rotation = "none", control = list(opt = list(factr = 1)))$loadings)
tries <- lapply(1:200, function(i) GPForth(unrotated, Random.Start(4), method = "bigeomin", eps = 1e-7, maxit = 5000))
best <- tries[[which.min(sapply(tries, function(try) vgQ.bigeomin(try$loadings)$f))]]

write_json(list(
  descriptives = as.matrix(described[, c("n", "mean", "sd", "min", "max", "skew", "kurtosis")]),
  scores = scores[1:150, ], alphas = c(alphas),
  ability = summarised(general), holzinger = summarised(least_squares),
  bifactor = unclass(best$loadings)
), "tests/reference/questionnaires.json", digits = 12, auto_unbox = TRUE)
