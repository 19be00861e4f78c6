"""The recording side, installed without the rest of the product."""

import shutil
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).parents[2]
IMPORT_ALL = """
import importlib, importlib.util, pkgutil, afteraction.attach
for module in pkgutil.iter_modules(afteraction.attach.__path__, "afteraction.attach."):
    print(importlib.import_module(module.name).__name__)
assert importlib.util.find_spec("pydantic") is None
"""


def test_it_installs_and_imports_in_an_empty_environment(tmp_path):
    for folder in ("attach", "app", "schemas"):
        shutil.copytree(ROOT / folder, tmp_path / folder, ignore=shutil.ignore_patterns("build", "*.egg-info"))
    venv.create(tmp_path / "empty")
    python = tmp_path / "empty/bin/python"
    pip = [sys.executable, "-m", "pip", "-q"]
    subprocess.run([*pip, "wheel", "--no-index", "--no-build-isolation", "./attach"], cwd=tmp_path, check=True)
    # With no index, any dependency would fail the installation.
    subprocess.run([*pip, "--python", python, "install", "--no-index", *tmp_path.glob("*.whl")], check=True)
    imported = subprocess.run([python, "-I", "-c", IMPORT_ALL], capture_output=True, text=True, check=True)
    assert {"afteraction.attach.osworld", "afteraction.attach.guest_recorder"} <= set(imported.stdout.split())
