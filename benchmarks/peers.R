# What a capable R user would write. Usage: Rscript peers.R TASK FILE. Prints the leading results.
arguments <- commandArgs(trailingOnly = TRUE)
data <- data.table::fread(arguments[2], nThread = parallel::detectCores(), data.table = FALSE)

tasks <- list(
  prcomp = function() {
    variances <- prcomp(as.matrix(data), rank. = 10)$sdev^2
    variances[1:3] / sum(variances)
  },
  factanal = function() factanal(covmat = cor(data), n.obs = nrow(data), factors = 10)$uniquenesses[1:3],
  parallel = function() {
    capture.output(found <- psych::fa.parallel(data, fa = "pc", n.iter = 20, plot = FALSE))
    found$ncomp
  },
  polychoric = function() psych::polychoric(na.omit(data[2:26]), correct = 0)$rho[1:3, 1]
)
cat(format(tasks[[arguments[1]]](), digits = 12), "\n")
