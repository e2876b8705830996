"""Steps 2 and 3. Each method has `options`, a pure `fit`, its `checks`, and a `report` that presents the fit."""
