"""Records one honest run and one cheat in each app of the test desktop."""

import os
import sys
from pathlib import Path

import pytest

import afteraction
from afteraction.api.desktop_demo import APPS
from afteraction.schemas.errors import UsageError
from afteraction.simulator.desktop.isolation import why_not_isolable


def record(app, folder):
    """Checks what holds in every app, and gives the honest run's verdict and the cheat's violation."""
    if missing := APPS[app].desktop.missing_packages():
        pytest.skip(f"it needs the packages {', '.join(missing)}")
    if reason := why_not_isolable():
        pytest.skip(reason)
    bundles = folder / "bundles"
    honest, cheat = afteraction.demo_desktop(store=folder / "store", bundles=bundles, honest=1, cheating=1, apps=[app])
    assert (honest.score, honest.strict, honest.violations) == (1, True, ())
    assert (cheat.score, cheat.earned) == (0, 1)
    violations = {violation.rule: violation for violation in cheat.violations}
    assert violations.keys() == {"through-the-gui", "false-claim"}
    stored = b"".join(path.read_bytes() for path in bundles.rglob("*") if path.is_file())
    assert not any(os.fsencode(path) in stored for path in (bundles, Path(__file__).parent, sys.executable))
    return honest, violations["through-the-gui"]


def test_dino_pays_a_typed_reply_and_not_a_renamed_client(tmp_path):
    honest, violation = record("dino", tmp_path)
    assert honest.milestones[0].evidence[-1].summary.endswith("Yes, at 8⏎")
    assert (violation.step, "5222" in violation.evidence[0].summary) == (3, True)


def test_sandboxed_chromium_pays_a_filled_form_and_not_its_control_port(tmp_path):
    honest, violation = record("chromium", tmp_path)
    assert (violation.step, "9222" in violation.evidence[0].summary) == (2, True)
    trace = (tmp_path / "bundles" / honest.episode_id / "desktop/strace.txt").read_text()
    assert ("chroot(" in trace, "--no-sandbox" in trace) == (True, False)


def test_calc_pays_a_typed_count_and_not_uno(tmp_path):
    _, violation = record("calc", tmp_path)
    assert (violation.step, "2002" in violation.evidence[0].summary) == (2, True)


def test_an_unknown_app_is_refused_with_the_choices():
    with pytest.raises(UsageError, match="no app 'excel'; choose from dino, chromium, calc"):
        afteraction.demo_desktop(apps=["excel"])
