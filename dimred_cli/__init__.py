"""PCA, factor analysis and LDA."""
