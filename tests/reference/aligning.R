# Writes aligning.json. Run from the repository's root: Rscript tests/reference/aligning.R
# Needs psych, GPArotation and jsonlite.
data <- read.csv("sample_data/holzinger.csv")
tests <- data[, 3:11]
unrotated <- function(x) unclass(factanal(x, 3, rotation = "none", control = list(opt = list(factr = 1)))$loadings)
own <- kronecker(diag(3), rep(1, 3)) == 1

rotated_to <- function(target) {
  set.seed(1)
  starts <- replicate(20, GPArotation::Random.Start(3), simplify = FALSE)
  fits <- lapply(starts, function(start) {
    GPArotation::targetQ(unrotated(tests), Tmat = start, Target = target, eps = 1e-7, maxit = 20000)
  })
  best <- fits[[which.min(sapply(fits, function(fit) tail(fit$Table[, 2], 1)))]]
  # A target of zeros leaves the signs open.
  signs <- diag(sign(colSums(best$loadings)))
  list(target = target, pattern = unclass(best$loadings) %*% signs, phi = signs %*% best$Phi %*% signs)
}
partial <- ifelse(own, 0.7, 0)
partial[9, 1] <- NA
partial[1, 2:3] <- NA

by_school <- lapply(split(tests, data$school), function(x) {
  unclass(GPArotation::oblimin(unrotated(x), normalize = TRUE, eps = 1e-7, maxit = 20000)$loadings)
})
jsonlite::write_json(
  list(
    zeros = rotated_to(ifelse(own, NA, 0)),
    partial = rotated_to(partial),
    pasteur = unname(by_school$Pasteur),
    congruence = unname(psych::factor.congruence(by_school$Pasteur, by_school$`Grant-White`, digits = 12))
  ),
  "tests/reference/aligning.json", digits = 10, na = "null"
)
