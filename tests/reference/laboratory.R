# Writes laboratory.json. Run it from the project's root.
counts <- as.matrix(read.delim("sample_data/counts.tsv", row.names = 1))
samples <- read.csv("sample_data/samples.csv")
logs <- log1p(t(t(counts) / colSums(counts)) * 1e6)
top <- logs[order(-apply(logs, 1, var))[1:500], ]
adjusted <- limma::removeBatchEffect(top, batch = samples$run[match(colnames(top), samples$sample)])
variances <- function(genes) prcomp(t(genes))$sdev^2
jsonlite::write_json(list(top = variances(top)[1:9], adjusted = variances(adjusted)[1:8]),
                     "tests/reference/laboratory.json", digits = 12)
