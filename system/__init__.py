"""What every layer needs of the operating system."""
