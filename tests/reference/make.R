# Writes r.json, the numbers that the tests compare with. Run from the repository's root: Rscript tests/reference/make.R
# Needs psych, GPArotation, MASS and jsonlite. Iterations are run far past their defaults, which stop early.
suppressMessages({
  library(psych)
  library(GPArotation)
})
set.seed(1)
sample_data <- function(name) read.csv(file.path("sample_data", paste0(name, ".csv")))
numbers <- function(data) na.omit(data[sapply(data, is.numeric) & names(data) != "id"])
bare <- function(x) unname(unclass(as.matrix(x))[, , drop = FALSE])
first_rows <- function(x) bare(x)[1:5, , drop = FALSE]

with_gaps <- sample_data("bfi")[2:26]
sets <- lapply(c(iris = "iris", wine = "wine", penguins = "penguins", holzinger = "holzinger"),
               function(name) numbers(sample_data(name)))
sets$bfi <- na.omit(with_gaps)
counts <- c(bfi = 5, holzinger = 3, wine = 3)
found <- list(versions = list(
  R = as.character(getRversion()), psych = as.character(packageVersion("psych")),
  GPArotation = as.character(packageVersion("GPArotation")), MASS = as.character(packageVersion("MASS"))
))

for (name in names(sets)) for (kind in c("covariance", "correlation")) {
  fit <- prcomp(sets[[name]], scale. = kind == "correlation")
  found$prcomp[[name]][[kind]] <- list(
    eigenvalues = fit$sdev^2, loadings = bare(fit$rotation[, 1:4]), scores = first_rows(fit$x[, 1:4])
  )
}

for (name in names(counts)) {
  data <- sets[[name]]
  k <- counts[[name]]
  fit <- factanal(data, k, rotation = "none", control = list(opt = list(factr = 1, pgtol = 0, maxit = 10000)))
  found$factanal[[name]] <- list(
    k = k, uniquenesses = unname(fit$uniquenesses), unrotated = bare(fit$loadings),
    chi2 = unname(fit$STATISTIC), df = fit$dof, p_value = unname(fit$PVAL)
  )
}

for (name in c("bfi", "holzinger")) {
  data <- sets[[name]]
  k <- counts[[name]]
  unrotated <- found$factanal[[name]]$unrotated
  p <- nrow(unrotated)
  extracted <- function(method) fa(data, k, fm = method, rotate = "none", min.err = 1e-12, max.iter = 10000)
  ml <- extracted("ml")
  found$psych[[name]] <- list(
    paf = bare(extracted("pa")$loadings), minres = bare(extracted("minres")$loadings),
    pc = bare(principal(data, k, rotate = "none")$loadings),
    summary = list(
      chi2 = ml$STATISTIC, rmsea = ml$RMSEA[[1]], rmsea_low = ml$RMSEA[[2]], rmsea_high = ml$RMSEA[[3]],
      tli = ml$TLI, bic = ml$BIC, rmsr = ml$rms, kmo = KMO(data)$MSA,
      bartlett_chi2 = cortest.bartlett(cor(data), nrow(data))$chisq
    ),
    msa = unname(KMO(data)$MSAi)
  )

  criteria <- list(
    varimax = list(GPForth, "varimax", NULL), quartimax = list(GPForth, "quartimax", NULL),
    equamax = list(GPForth, "cf", list(kappa = k / (2 * p))),
    parsimax = list(GPForth, "cf", list(kappa = (k - 1) / (p + k - 2))),
    oblimin = list(GPFoblq, "oblimin", NULL), geomin = list(GPFoblq, "geomin", list(delta = 0.01))
  )
  for (rotation in names(criteria)) for (kind in c("normalized", "raw")) {
    how <- criteria[[rotation]]
    fits <- lapply(1:10, function(start) suppressWarnings(how[[1]](
      unrotated, Random.Start(k), normalize = kind == "normalized", eps = 1e-7, maxit = 5000,
      method = how[[2]], methodArgs = how[[3]]
    )))
    best <- fits[[which.min(sapply(fits, function(fit) tail(fit$Table[, 2], 1)))]]
    found$rotations[[name]][[rotation]][[kind]] <- bare(best$loadings)
  }
  tight_varimax <- varimax(unrotated, eps = 1e-14)$loadings
  found$promax[[name]] <- list(
    stats = bare(promax(unclass(tight_varimax))$loadings),
    psych = bare(kaiser(unclass(tight_varimax), rotate = "Promax")$loadings)
  )

  oblique <- oblimin(unrotated, normalize = TRUE, eps = 1e-7, maxit = 5000)
  methods <- c(regression = "Thurstone", bartlett = "Bartlett", "ten-berge" = "tenBerge")
  found$scores[[name]] <- lapply(methods, function(method) {
    first_rows(factor.scores(data, unclass(oblique$loadings), oblique$Phi, method = method)$scores)
  })
  found$scores[[name]][["anderson-rubin"]] <- first_rows(
    factor.scores(data, unclass(tight_varimax), method = "Anderson")$scores
  )
}

targets <- c(iris = "species", wine = "cultivar", penguins = "species", holzinger = "school")
for (name in names(targets)) {
  data <- sets[[name]]
  classes <- sample_data(name)[rownames(data), targets[[name]]]
  fit <- MASS::lda(data, classes)
  predicted <- predict(fit, data)
  doubtful <- sort(order(apply(predicted$posterior, 1, max))[1:8])
  tests <- summary(manova(as.matrix(data) ~ classes), test = "Wilks")
  found$lda[[name]] <- list(
    target = targets[[name]], coefficients = bare(fit$scaling), scores = first_rows(predicted$x),
    rows = doubtful - 1, posteriors = bare(predicted$posterior[doubtful, ]), wilks = tests$stats[1, 2],
    f = unname(sapply(data, function(column) anova(lm(column ~ classes))[1, 4]))
  )
}

for (name in c("wine", "holzinger", "bfi")) {
  data <- sets[[name]]
  capture.output(parallel <- suppressWarnings(fa.parallel(data, fa = "pc", n.iter = 100, plot = FALSE)))
  found$rules[[name]] <- list(
    parallel = parallel$ncomp, map = suppressWarnings(vss(data, 6, "none", fm = "pc", plot = FALSE))$map
  )
}

items <- with_gaps[1:10]
complete <- na.omit(items)
found$correlations <- list(
  pairwise = bare(cor(items, use = "pairwise")), spearman = bare(cor(complete, method = "spearman")),
  spearman_pairwise = bare(cor(items, use = "pairwise", method = "spearman")),
  polychoric = bare(polychoric(complete, correct = 0)$rho),
  tetrachoric = bare(tetrachoric((complete > 3) + 0)$rho)
)
agreeableness <- alpha(sets$bfi[1:5], keys = "A1")
found$alpha <- list(
  alpha = agreeableness$total$raw_alpha, standardized = agreeableness$total$std.alpha,
  item_total = agreeableness$item.stats$r.drop, if_dropped = agreeableness$alpha.drop$raw_alpha
)

# The agreeableness items, with the first one turned.
turning <- diag(c(-1, 1, 1, 1, 1))
one_factor_omega <- function(covariance) {
  turned <- turning %*% covariance %*% turning
  fit <- factanal(covmat = turned, factors = 1, control = list(opt = list(factr = 1, pgtol = 0, maxit = 10000)))
  common <- sum(fit$loadings * sqrt(diag(turned)))^2
  common / (common + sum(fit$uniquenesses * diag(turned)))
}
ordinal <- polychoric(sets$bfi[1:5], correct = 0)$rho
found$omega <- list(
  omega = one_factor_omega(cov(sets$bfi[1:5])), ordinal_omega = one_factor_omega(ordinal),
  ordinal_alpha = alpha(turning %*% ordinal %*% turning)$total$raw_alpha
)

# The Hull method and the next eigenvalue sufficiency test, by the steps in their papers, on simulated rows.
ml_fit <- function(data, k) factanal(data, k, rotation = "none", control = list(opt = list(factr = 1e3, maxit = 5000)))
hull <- function(data, most) {
  null <- cortest.bartlett(cor(data), nrow(data))
  fits <- lapply(1:most, function(k) ml_fit(data, k))
  df <- c(null$df, sapply(fits, function(fit) fit$dof))
  excess <- pmax(c(null$chisq, sapply(fits, function(fit) fit$STATISTIC)) - df, 0)
  models <- data.frame(k = 0:most, fit = 1 - excess / excess[1], parameters = -df)
  models <- models[models$fit >= cummax(models$fit), ]
  repeat {
    slopes <- diff(models$fit) / diff(models$parameters)
    below <- which(head(slopes, -1) <= tail(slopes, -1))
    if (!length(below)) break
    models <- models[-(below[1] + 1), ]
  }
  models$k[which.max(head(slopes, -1) / tail(slopes, -1)) + 1]
}
nest <- function(data) {
  values <- eigen(cor(data))$values
  for (k in 0:ncol(data)) {
    model <- diag(ncol(data))
    if (k) model <- with(ml_fit(data, k), tcrossprod(loadings) + diag(uniquenesses))
    drawn <- replicate(500, eigen(cor(MASS::mvrnorm(nrow(data), 0 * values, model)))$values[k + 1])
    if ((1 + sum(drawn >= values[k + 1])) / 501 > 0.05) return(k)
  }
}
for (name in c("wine", "holzinger", "bfi")) {
  data <- sets[[name]]
  capture.output(parallel <- suppressWarnings(fa.parallel(data, fa = "fa", SMC = TRUE, n.iter = 100, plot = FALSE)))
  found$counts[[name]] <- list(hull = hull(data, parallel$nfact + 1), nest = nest(data))
}

writeLines(jsonlite::toJSON(found, digits = I(15), auto_unbox = TRUE), "tests/reference/r.json")
