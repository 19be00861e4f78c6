"""The store: raw evidence, Parquet segments, the commit log, and read-only SQL over them."""
