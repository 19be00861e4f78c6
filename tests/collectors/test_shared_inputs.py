import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import SHARED

CHECK = SHARED / "inputs" / "check"


@pytest.mark.skipif(not CHECK.exists(), reason="the folder of small inputs is not beside this checkout")
@pytest.mark.parametrize("folder", [".", "agents", "documents"])
def test_files_written_after_public_bug_reports_give_their_rows(folder):
    program = Path(sys.executable).with_name("afteraction")
    command = [sys.executable, CHECK, "--program", program, CHECK.parent / folder]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
