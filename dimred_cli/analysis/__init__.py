"""Options in, a result out. The commands and the Python API both call this layer."""
