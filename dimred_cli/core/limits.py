"""The limits on the size of a job. docs/performance.md lists them for users."""

MAX_COLUMNS = 500_000
# The first cells of this many columns, from the left, are searched for identifiers, codes and dates.
MAX_JUDGED_COLUMNS = 300
# The side of the largest matrix that is decomposed in full, which is the lesser of the rows and the variables.
MAX_MATRIX_SIDE = 10_000
MAX_FACTOR_VARIABLES = 3_000
# The number of variables for polychoric correlations.
MAX_ORDINAL_VARIABLES = 1_000
# Whole numbers over a wider range than this are not taken for ratings.
WIDEST_RATING_SCALE = 10
MAX_CLASSES = 10_000
MAX_CONFUSION_CLASSES = 2_000
# The lesser of the rows and the columns of a sheet, in a workbook that is written.
MAX_SHEET_SIDE = 1_000
# The number of categories in one covariate, or in one column of --one-hot.
MAX_CATEGORIES = 2_000
MAX_GROUPS = 100
MAX_FOLDS = 1_000
# The number of refits in leave-one-out cross-validation.
MAX_REFITS = 20_000
MAX_LINE_BYTES = 32 << 20
# A variable's standard deviation must lie between this and its reciprocal.
MAX_DEVIATION = 1e70
