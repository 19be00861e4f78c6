"""A real Linux desktop with a real messenger, on loopback."""
