import pytest

from afteraction.schemas import commands, values


@pytest.mark.parametrize(
    ("written", "region", "normal"),
    [
        ("+1-555-0100", "US", "+15550100"),
        ("555-0100", "US", "+15550100"),
        ("sip:+13035550161@ims.example;user=phone", "US", "+13035550161"),
        ("3035550161/TYPE=PLMN", "US", "+13035550161"),
        ("15550100", "US", "+15550100"),
        ("+15550100", "GB", "+15550100"),
        ("(415) 555-0110", "US", "+14155550110"),
        ("1 555-521-5554", "US", "+15555215554"),
        ("\u202a+1 415\u2011555\u20110110\u202c", "US", "+14155550110"),
        ("020 7946 0018", "GB", "+442079460018"),
        ("555-17", "US", "55517"),
        ("ParcelCo", "US", "ParcelCo"),
        (" Leo@Example.com", "US", "leo@example.com"),
    ],
)
def test_addresses_normalise(written, region, normal):
    assert values.address(written, region) == normal


def test_text_is_folded_but_keeps_its_case_and_inner_spaces():
    assert values.clean_text(" \u201cCan\u2019t\u201d\u00a0 Cafe\u0301\n") == '"Can\'t"  Café'


def test_urls_lose_their_secrets():
    url = "https://me:pw@api.telegram.org/bot12:AAx/send?chat=7&access_token=s3#part"
    assert values.public_url(url) == "https://api.telegram.org/bot12:REDACTED/send?chat=7&access_token=REDACTED"


@pytest.mark.parametrize("path", ["/etc/passwd", "C:\\x", "a/../../b", "..\\b", ".", "a\0b"])
def test_paths_that_could_leave_a_bundle_are_refused(path):
    with pytest.raises(ValueError, match="path"):
        values.bundle_path(path)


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


def test_invisible_format_characters_are_dropped_before_anything_else():
    assert values.clean_text("\u200e 1\u200c2 Rue\u00ad Cafe\u200b\u0301\n\ufeff") == "12 Rue Caf\u00e9"
