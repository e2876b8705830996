"""The steps that read rows, as the commands take them. Fitting and presenting are in `methods`."""
