# Writes discriminant.json. Run from the repository's root: Rscript tests/reference/discriminant.R
# Needs MASS and jsonlite. Each partial F comes from an analysis of covariance, and each lambda from determinants.
partial_f <- function(x, y, variable, others) {
  given <- cbind(1, x[, others, drop = FALSE])
  anova(lm(x[, variable] ~ given), lm(x[, variable] ~ given + y))$F[2]
}
within <- function(x, y) crossprod(as.matrix(resid(lm(x ~ y))))
wilks <- function(x, y) det(within(x, y)) / det(crossprod(scale(x, scale = FALSE)))

stepwise <- function(x, y, enter = 3.84, remove = 2.71) {
  inside <- character()
  steps <- NULL
  note <- function(action, f) {
    lambda <- wilks(x[, inside, drop = FALSE], y)
    steps <<- rbind(steps, data.frame(action, variable = names(f), f = unname(f), wilks_lambda = lambda))
  }
  while (length(inside) < ncol(x)) {
    f <- sapply(setdiff(colnames(x), inside), function(name) partial_f(x, y, name, inside))
    if (max(f) < enter) break
    inside <- c(inside, names(which.max(f)))
    note("enter", f[which.max(f)])
    repeat {
      f <- sapply(inside, function(name) partial_f(x, y, name, setdiff(inside, name)))
      if (min(f) >= remove) break
      inside <- setdiff(inside, names(which.min(f)))
      note("remove", f[which.min(f)])
    }
  }
  list(steps = steps, chosen = intersect(colnames(x), inside))
}

describe <- function(name, target) {
  data <- read.csv(file.path("sample_data", paste0(name, ".csv")))
  x <- as.matrix(data[sapply(data, is.numeric)])
  y <- factor(data[[target]])
  n <- as.vector(table(y))
  g <- length(n)
  p <- ncol(x)
  pooled <- within(x, y) / (sum(n) - g)
  means <- t(rowsum(x, y) / n)
  functions <- solve(pooled, means)
  own <- lapply(levels(y), function(class) cov(x[y == class, ]))
  m <- (sum(n) - g) * log(det(pooled)) - sum((n - 1) * log(sapply(own, det)))
  chi2 <- m * (1 - (sum(1 / (n - 1)) - 1 / (sum(n) - g)) * (2 * p^2 + 3 * p - 1) / (6 * (p + 1) * (g - 1)))
  df <- (g - 1) * p * (p + 1) / 2
  found <- stepwise(x, y)
  rows <- seq(1, nrow(x), by = 7)
  posterior <- function(fitted, row) {
    chosen <- stepwise(x[fitted, ], y[fitted])$chosen
    unname(predict(MASS::lda(x[fitted, chosen], y[fitted]), x[row, chosen, drop = FALSE])$posterior)
  }
  list(
    target = target, steps = found$steps, chosen = found$chosen, rows = rows - 1,
    posteriors = posterior(seq_along(y), rows),
    held_out = t(sapply(rows, function(row) posterior(-row, row))),
    functions = unname(rbind(functions, log(n / sum(n)) - colSums(functions * means) / 2)),
    box = c(m, chi2, df, pchisq(chi2, df, lower.tail = FALSE))
  )
}

found <- list(iris = describe("iris", "species"), wine = describe("wine", "cultivar"))
jsonlite::write_json(found, "tests/reference/discriminant.json", digits = I(15), auto_unbox = TRUE, dataframe = "columns")
