"""The shapes that every other part shares: models, tables, errors and value normalisers."""
