"""The tables, report and figures of each command."""
