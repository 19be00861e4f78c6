"""From bundles to committed tables and verdicts: intake, what spans sources, and the Beam graph."""
