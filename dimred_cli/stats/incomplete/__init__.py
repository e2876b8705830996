"""Normal theory for rows with gaps: their patterns, expected values, and the likeliest means and covariances."""
