"""Records another benchmark's episodes from inside its runner. Nothing here imports more than the standard library."""
