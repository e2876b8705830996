"""--by: the pooled fit, repeated in each group and compared."""
