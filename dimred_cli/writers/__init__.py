"""Tables, reports and figures as bytes, written all or nothing."""
