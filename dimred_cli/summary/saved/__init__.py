"""Summaries that outlive a run: taking one, its file, joining several, and turning them into what a fit takes."""
