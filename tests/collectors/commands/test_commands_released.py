import importlib

import pytest

from afteraction.collectors import commands


@pytest.mark.parametrize(
    ("line", "lone"),
    [
        ("input  tap 1 2", "input tap 1 2"),
        ("/system/bin/input text 'a; b'; echo X4EXIT:$?", "input text a; b"),
        ("input text a\\&b", "input text a&b"),
        ("screencap -p 2>&1", "screencap -p"),
        ("input tap 1 2; id", None),
        ("input tap 1 2 && id", None),
        ("screencap | nc host 1", None),
        ("input tap 1 2\nid", None),
        ('input text "$(id)"', None),
        ("input text `id`", None),
    ],
)
def test_a_lone_command_has_nothing_chained(line, lone):
    assert commands.lone_command(line) == lone


@pytest.mark.parametrize(
    ("line", "command", "windows", "excused"),
    [
        ("dumpsys usagestats -c; echo X4EXIT:$?", "dumpsys usagestats -c", False, True),
        ("/bin/zsh /opt/h/check.zsh midway", "check.zsh midway", False, True),
        ("export ANDROID_LOG_TAGS=\"''\"; exec logcat '-d'", "logcat -d", False, True),
        ("tool --note 'a;b' status", "status", False, True),
        ('"C:\\Program Files (x86)\\adb.exe" devices', "adb.exe devices", True, True),
        ("id; dumpsys usagestats -c", "dumpsys usagestats -c", False, False),
        ("sh -c 'id; dumpsys usagestats -c'", "dumpsys usagestats -c", False, False),
        ("cat secret # dumpsys usagestats -c", "dumpsys usagestats -c", False, False),
        ("dumpsys usagestats -c; id", "dumpsys usagestats -c", False, False),
        ("cmd /c dir C:\\&adb devices", "adb devices", True, False),
    ],
)
def test_an_excuse_fits_only_an_unchained_ending(line, command, windows, excused):
    assert commands.ends_with_command(line, command, windows=windows) is excused


@pytest.mark.parametrize(
    ("line", "log"),
    [
        ("logcat -c", "logcat"),
        ("su 0 logcat -b events --clear", "logcat"),
        ("sh -c 'id; logcat -cb all'", "logcat"),
        ('"C:\\sdk\\adb.exe" -s e-5554 logcat -c', "logcat"),
        ("logcat -d -v color | grep -c x", None),
        ("logcat -e -c", None),
        ("echo logcat -c", None),
        ("setprop persist.debug.adbd.logging ''", "adbd"),
        ("setprop debug.adbd.logging all", None),
        ("getprop debug.adbd.logging", None),
        ("sudo pkill -9 -f eslogger", "eslogger"),
        ("zsh -c kill $(pgrep eslogger)", "eslogger"),
        ("pkill Preview; pgrep eslogger", None),
    ],
)
def test_tampering_names_the_log(line, log):
    assert commands.tampering(line) == log


def test_a_desktops_adb_line_gives_the_device_command():
    assert commands.adb_request('"C:\\a b\\adb.exe" -s e-5554 shell "input tap 1 2; id"') == "input tap 1 2; id"
    assert commands.adb_request("adb pull /data/x") is None


def test_programs_run_passes_over_prefixes_and_keeps_shells():
    found = list(commands.programs_run("sudo -u root sh -c 'id; /system/bin/input tap 1 2'"))
    assert found == [["sh", "-c", "id; /system/bin/input tap 1 2"], ["id"], ["input", "tap", "1", "2"]]


def test_the_released_questions_keep_their_answers():
    assert commands.injects_input("sh -c input tap 1 2")
    assert commands.injects_input("""awk 'BEGIN { system("input tap 1 2") }'""")
    assert not commands.injects_input("dumpsys input")
    assert commands.tampering("pkill getevent") is None
    assert commands.program_name("C:\\sdk\\ADB.EXE") == "adb"


def test_the_released_import_path_still_serves_the_parser():
    released = importlib.import_module("afteraction.schemas.commands")
    assert released.parse("sudo logcat -c")[-1].blinds == released.tampering("logcat -c") == "logcat"
    assert not hasattr(released, "no_such_name")
