"""The versions of afteraction that a benchmark compares, each in a Python environment of its own."""

import subprocess
import sys
import tempfile
import venv
from dataclasses import dataclass
from pathlib import Path

from benchmarks.measuring import caching_environment

_REPOSITORY = Path(__file__).parents[1]


class WorkFailed(Exception):
    """A version could not do the work, so it has no time to compare."""


@dataclass(frozen=True)
class Version:
    name: str
    python: Path

    def cpu_seconds(self, work: str, *arguments: str | Path) -> float:
        """The CPU time that this version takes for one of the functions in cpu_meter.py."""
        command = [self.python, Path(__file__).with_name("cpu_meter.py"), work, *arguments]
        ended = subprocess.run(command, capture_output=True, text=True, env=caching_environment(), check=False)
        if ended.returncode:
            last_line = ended.stderr.strip().rpartition("\n")[2]
            raise WorkFailed(f"{self.name} cannot do it: {last_line}")
        return float(ended.stdout)


THIS_VERSION = Version("this checkout", Path(sys.executable))


def version_at(place: str, scratch: Path) -> Version:
    """Another checkout, or a commit of this one, which is installed in `scratch` with its own dependencies."""
    if Path(place).is_dir():
        python = Path(place, ".venv/bin/python").absolute()
        if not python.exists():
            raise SystemExit(f"{place} has no .venv; run `make demo` there, or name a commit")
        return Version(Path(place).resolve().name, python)
    folder = Path(tempfile.mkdtemp(dir=scratch))
    source = folder / "source.tar"
    if subprocess.run(["git", "-C", _REPOSITORY, "archive", "-o", source, place], check=False).returncode:
        raise SystemExit(f"{place} is neither a folder nor a commit of this repository")
    venv.create(folder / "venv", with_pip=True)
    python = folder / "venv/bin/python"
    if subprocess.run([python, "-m", "pip", "install", "--quiet", source], check=False).returncode:
        raise SystemExit(f"{place} could not be installed; see pip's message above")
    return Version(place, python)
