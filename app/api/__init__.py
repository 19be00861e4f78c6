"""The Python API. Import its names from `afteraction` itself."""
