import os
import stat

import pytest

from support.disk import full_disk
from turnproof.disk import read_untrusted, write_atomically


@pytest.mark.parametrize("mode", [0o600, 0o666])
def test_a_file_is_replaced_with_exactly_the_mode_that_is_asked_for(tmp_path, mode):
    (file := tmp_path / "file").write_text("old")
    write_atomically(file, b"new", mode=mode, durable=True)
    assert (file.read_text(), stat.S_IMODE(file.stat().st_mode)) == ("new", mode)


def test_a_write_that_fails_leaves_the_old_file_and_no_draft(tmp_path):
    (file := tmp_path / "file").write_text("old")
    with pytest.raises(OSError, match="too large"), full_disk():
        write_atomically(file, b"new")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_read_is_bounded_and_neither_follows_a_link_nor_waits_for_a_pipe(tmp_path):
    (tmp_path / "file").write_text("abcdef")
    (tmp_path / "link").symlink_to("file")
    os.mkfifo(tmp_path / "pipe")
    assert read_untrusted(tmp_path / "file", 4) == b"abcd"
    assert read_untrusted(tmp_path / "pipe", 4) == b""
    with pytest.raises(OSError, match="symbolic links"):
        read_untrusted(tmp_path / "link", 4)
