import pytest

from momdp_dsl.base.errors import MomdpError
from momdp_dsl.base.files import atomic_write


def write(path, content):
    with atomic_write(path) as file:
        file.write(b"new ")
        file.write(content)


def test_a_write_that_fails_leaves_the_old_file_and_nothing_else(tmp_path):
    (tmp_path / "file").write_text("old")
    with pytest.raises(TypeError):
        write(tmp_path / "file", None)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("file", "old")]


def test_a_link_is_followed(tmp_path):
    (tmp_path / "link").symlink_to("file")
    write(tmp_path / "link", b"text")
    assert (tmp_path / "link").is_symlink()
    assert (tmp_path / "file").read_text() == "new text"


def test_a_folder_is_refused(tmp_path):
    with pytest.raises(MomdpError, match="cannot write"):
        write(tmp_path, b"text")
