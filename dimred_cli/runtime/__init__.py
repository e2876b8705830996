"""Threads and Dask, files and S3 objects, and all that differs between platforms."""
