"""A real Linux desktop with a messenger, a browser or a spreadsheet, on loopback."""
