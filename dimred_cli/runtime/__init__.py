"""Where work runs and where bytes are: threads and Dask, files and S3, and all that differs between platforms."""
