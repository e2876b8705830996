"""The sentences, grids and figures that several reports share."""
