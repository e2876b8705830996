"""The ordered parallel map, on threads or on a cluster."""
