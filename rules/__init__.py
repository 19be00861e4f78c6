"""The built-in tasks, policies and shared definitions. Data only."""
