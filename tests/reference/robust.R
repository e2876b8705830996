# Run from the project's root: Rscript tests/reference/robust.R
set.seed(1)
octane <- rrcov::PcaHubert(read.csv("sample_data/octane.csv")[, -1], k = 2, alpha = 0.75, mcd = FALSE)
stars <- as.matrix(robustbase::starsCYG)
# With this alpha, the subset is 36 of the 47 rows, which is 75%.
tightest <- robustbase::covMcd(stars, alpha = 0.77, nsamp = "exact")
jsonlite::write_json(
  list(
    octane = list(outliers = unname(which(!octane@flag)), loadings = unname(unclass(octane@loadings))),
    stars = list(rows = unname(stars), tightest = tightest$best),
    consistency = sapply(1:5, function(k) robustbase::.MCDcons(k, 0.75))
  ),
  "tests/reference/robust.json", digits = 12
)
