"""From a source to the data that a fit takes: the schema, the summary of the rows, and preprocessing."""
