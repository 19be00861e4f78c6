import gzip
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from afteraction.collectors import streams
from afteraction.collectors.source import Notes
from afteraction.schemas.errors import Unreadable
from tests.support import source_of

TEXT = "first\n\ncafé \U0001f600\nlast\n"
LINES = [(1, "first"), (2, ""), (3, "café \U0001f600"), (4, "last")]
PACKERS = [gzip.compress, streams.zstd.compress]


def saved(folder, data, **facts):
    (folder / "log").write_bytes(data)
    return source_of(folder / "log", **facts)


def lines_of(folder, data, **facts):
    notes = Notes()
    return list(streams.numbered_lines(saved(folder, data, **facts), notes)), notes


@pytest.mark.parametrize("block_bytes", [1, 7, 4096])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_every_encoding_and_line_end_gives_the_same_lines(tmp_path, encoding, block_bytes):
    for line_end in ("\n", "\r\n", "\r\r\n", "\r"):
        data = TEXT.replace("\n", line_end).encode(encoding)
        assert lines_of(tmp_path, data, block_bytes=block_bytes) == (LINES, Notes())


def test_bytes_that_are_not_utf8_are_read_as_windows_1252(tmp_path):
    assert lines_of(tmp_path, b"caf\xe9\ncaf\xc3\xa9")[0] == [(1, "café"), (2, "café")]


def test_a_first_accent_far_into_a_windows_1252_log_is_read(tmp_path):
    data = b"plain line\n" * 50_000 + "user José said “£5”\n".encode("cp1252")
    assert lines_of(tmp_path, data)[0][-1] == (50_001, "user José said “£5”")


def test_a_cut_character_leaves_a_utf8_log_utf8(tmp_path):
    data = "café €".encode()[:-1] + "\nMüller\n".encode()
    assert lines_of(tmp_path, data)[0] == [(1, "café \ufffd"), (2, "Müller")]


def test_a_cr_inside_a_line_does_not_end_it(tmp_path):
    assert lines_of(tmp_path, b"a\rb\nc\n")[0] == [(1, "a\rb"), (2, "c")]


def test_utf8_is_read_without_loading_the_detector():
    program = "import sys; from afteraction.schemas.text import to_text; to_text('é'.encode()); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout
    assert "chardet" not in loaded.split()


@pytest.mark.parametrize("pack", PACKERS)
def test_compressed_members_are_read_one_after_another(tmp_path, pack):
    data = TEXT.encode()
    assert lines_of(tmp_path, pack(data[:11]) + pack(data[11:])) == (LINES, Notes())


def test_zeros_after_a_gzip_member_are_no_damage(tmp_path):
    assert lines_of(tmp_path, gzip.compress(TEXT.encode()) + bytes(70_000)) == (LINES, Notes())


@pytest.mark.parametrize("pack", PACKERS)
def test_every_cut_of_a_compressed_file_is_noted(tmp_path, pack):
    packed = pack(TEXT.encode())
    for length in range(4, len(packed)):
        assert "cut short" in lines_of(tmp_path, packed[:length])[1].cut


def test_unpacking_stops_at_the_limit(tmp_path, monkeypatch):
    monkeypatch.setenv("AFTERACTION_MAX_UNPACKED_BYTES", "100")
    assert "AFTERACTION_MAX_UNPACKED_BYTES" in lines_of(tmp_path, gzip.compress(b"line\n" * 50))[1].cut


@pytest.mark.parametrize("block_bytes", [1, 5, 4096])
def test_a_line_past_the_limit_is_lost_and_the_others_keep_their_numbers(tmp_path, monkeypatch, block_bytes):
    monkeypatch.setenv("AFTERACTION_MAX_LINE_BYTES", "8")
    lines, notes = lines_of(tmp_path, b"12345678\n123456789\nend\n123456789", block_bytes=block_bytes)
    assert lines == [(1, "12345678"), (2, ""), (3, "end")]
    assert [problem.ref for problem in notes.problems] == ["log:2", "log:4"]
    assert len(notes.gaps) == 2


def test_a_document_past_the_limit_is_unreadable(tmp_path, monkeypatch):
    monkeypatch.setenv("AFTERACTION_MAX_DOCUMENT_BYTES", "8")
    with pytest.raises(Unreadable, match="AFTERACTION_MAX_DOCUMENT_BYTES"):
        streams.whole_text(saved(tmp_path, b"line\n" * 3), Notes())


def test_the_head_is_unpacked_decoded_and_bounded(tmp_path):
    source = saved(tmp_path, gzip.compress(("title\r\n" * 20_000).encode("utf-16")))
    assert len(streams.head(source)) == 65_536
    assert streams.head_text(source).startswith("title\ntitle\n")


@pytest.mark.parametrize("data", [b"a\n\nb\n", b"a\n\nb"])
def test_a_block_gives_the_same_lines_as_a_list_and_as_an_array(data):
    block = streams.Block(1, data)
    assert block.lines() == [b"a", b"", b"b"]
    assert block.line_array().to_pylist() == ["a", "", "b"]


PIECES = st.sampled_from([b"a", b"\n", b"\r", b"\0", b"\xc3", b"\xa9", b"\xff\xfe", b"\x1f\x8b", b"x" * 200])


@given(pieces=st.lists(PIECES, max_size=30), block_bytes=st.integers(1, 300))
def test_the_block_size_never_changes_the_result(tmp_path, pieces, block_bytes):
    data = b"".join(pieces)
    assert lines_of(tmp_path, data, block_bytes=block_bytes) == lines_of(tmp_path, data)
