"""Runs mutmut over the code where a slip costs most, and prints the mutants that survive.

    python -m tests.mutate FOLDER [MUTANT…]

mutmut names a module by its path, so the package is copied into FOLDER as it is installed.
"""

import shutil
import subprocess
import sys
from pathlib import Path

import afteraction

SETTINGS = """
[tool.mutmut]
source_paths = ["afteraction"]
only_mutate = [
    "afteraction/web/access.py",
    "afteraction/web/tokens.py",
    "afteraction/warehouse/log.py",
    "afteraction/warehouse/commits.py",
    "afteraction/warehouse/integrity.py",
    "afteraction/verifiers/judging/tally.py",
]
pytest_add_cli_args = ["--assert=plain", "--tb=no", "--disable-plugin-autoload", "-p", "no:cacheprovider"]
pytest_add_cli_args_test_selection = ["tests"]
"""
# These need no conftest.py, and take milliseconds each.
TESTS = ("web/test_access.py", "warehouse/test_log.py", "verifiers/test_tally.py")


def main(folder, *mutants):
    folder = Path(folder)
    package = Path(afteraction.__file__).parent
    shutil.copytree(package, folder / "afteraction", ignore=shutil.ignore_patterns("__pycache__"), dirs_exist_ok=True)
    (folder / "tests").mkdir(exist_ok=True)
    for name in TESTS:
        shutil.copy(Path(__file__).parent / name, folder / "tests")
    (folder / "pyproject.toml").write_text(SETTINGS)
    for command in (["run", *mutants], ["results"]):
        subprocess.run([sys.executable, "-m", "mutmut", *command], cwd=folder, check=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
