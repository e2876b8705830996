"""New rows through a saved model. Nothing is fitted, so there are only checks and a report."""
