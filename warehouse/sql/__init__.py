"""DuckDB, locked down."""
