"""Follows the symbolic links that a trace shows being made. Only an open shows a file's real path by itself."""

import posixpath

from afteraction.collectors.linux.strace_syntax import normalised

_MOST_FOLLOWED = 40
_PATH_MAX = 4096


class Links:
    def __init__(self) -> None:
        self._targets: dict[str, str] = {}

    def resolved(self, path: str) -> str:
        """A path with the links among its folders followed. The last name stays, as a rename leaves it too."""
        if not self._targets or not path.startswith("/") or len(path) > 2 * _PATH_MAX:
            return normalised(path)
        parent, name = posixpath.split(path.rstrip("/") or "/")
        return normalised(posixpath.join(self.followed(parent), name))

    def followed(self, path: str) -> str:
        """A path with every link in it followed."""
        reached = "/"
        followed = 0
        for part in path.split("/"):
            reached = normalised(posixpath.join(reached, part))
            while reached in self._targets and followed < _MOST_FOLLOWED:
                reached = self._targets[reached]
                followed += 1
        return reached

    def note(self, kind: str, path: str | None, destination: str | None) -> None:
        """Takes in a call that succeeded."""
        if path is None:
            return
        if kind == "file.symlink" and destination:
            self._targets[destination] = self.resolved(path)
        elif kind == "file.unlink":
            self._targets.pop(path, None)
        elif kind == "file.rename" and destination:
            self._targets.pop(destination, None)
            if path in self._targets:
                self._targets[destination] = self._targets.pop(path)
