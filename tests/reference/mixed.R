# Writes mixed.json. Run it from the project's root.
penguins <- na.omit(read.csv("sample_data/penguins.csv", stringsAsFactors = TRUE))
penguins$year <- NULL
famd <- FactoMineR::FAMD(penguins, ncp = 9, graph = FALSE)
mca <- FactoMineR::MCA(penguins[c("species", "island", "sex")], ncp = 5, graph = FALSE)

# The islands stand for batches, which hold the species in different proportions.
sizes <- t(penguins[c("bill_length_mm", "bill_depth_mm", "flipper_length_mm")])
protected <- limma::removeBatchEffect(sizes, batch = penguins$island, covariates = scale(penguins$body_mass_g),
                                      design = model.matrix(~ species + sex, penguins))
jsonlite::write_json(list(
  famd = list(eigenvalues = unname(famd$eig[, 1]), variables = rownames(famd$var$contrib),
              contributions = unname(famd$var$contrib[, 1:3] / 100), scores = unname(famd$ind$coord[1:5, 1:3]),
              categories = rownames(famd$quali.var$coord), category_means = unname(famd$quali.var$coord[, 1:2])),
  mca = list(eigenvalues = unname(mca$eig[, 1])),
  protected = prcomp(t(protected))$sdev^2
), "tests/reference/mixed.json", digits = 12)
