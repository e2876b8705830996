# Makes groups.json. Run it from the repository's root: Rscript tests/reference/groups.R
library(psych)

bfi <- na.omit(read.csv("sample_data/bfi.csv")[, 2:27])
items <- bfi[, 1:25]

by_gender <- function(fit) {
  pooled <- fit(items)
  lapply(split(items, bfi$gender), function(rows) {
    all_pairs <- factor.congruence(pooled, fit(rows), digits = 12)
    list(n = nrow(rows), congruence = unname(apply(abs(all_pairs), 1, max)))
  })
}

factors <- function(rows) {
  unrotated <- factanal(rows, 5, rotation = "none", control = list(opt = list(factr = 10)))$loadings
  unclass(varimax(unrotated, eps = 1e-14)$loadings)
}
components <- function(rows) prcomp(rows, scale. = TRUE)$rotation[, 1:3]

found <- list(fa = by_gender(factors), pca = by_gender(components))
jsonlite::write_json(found, "tests/reference/groups.json", digits = 10, auto_unbox = TRUE)
