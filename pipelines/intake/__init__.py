"""Takes bundles in: finds, unpacks, admits, seals and records them."""
