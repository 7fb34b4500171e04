import errno
from pathlib import Path

import numba
import pytest

DOUBLE = "@kernel\ndef double(number):\n    return 2 * number\n"


def compiles(scratch, number=3):
    """Whether a new process has to compile the kernel, which must give the right answer either way."""
    double = scratch.fresh("doubling").double
    assert double(number) == 2 * number
    return bool(double.stats.cache_misses)


def forbid_writing(monkeypatch, code):
    """File permissions would not stop root."""

    def refuse(*_, **__):
        raise OSError(code, "refused")

    monkeypatch.setattr(Path, "write_bytes", refuse)
    monkeypatch.setattr(Path, "mkdir", refuse)


def test_each_signature_has_a_file_of_its_own_so_that_processes_cannot_mix_them_up(scratch):
    scratch.write(doubling=DOUBLE)
    assert [compiles(scratch, number) for number in (3, 2.25, 3, 2.25)] == [True, True, False, False]
    assert len(list(scratch.folder.glob("__pycache__/*"))) == 2


@pytest.mark.parametrize(
    "damage",
    [
        pytest.param(lambda content: b"", id="empty"),
        pytest.param(lambda content: content[: len(content) // 2], id="truncated"),
        pytest.param(lambda content: content[:1000] + bytes([content[1000] ^ 1]) + content[1001:], id="one bit"),
    ],
)
def test_a_damaged_file_is_compiled_again_and_replaced(scratch, damage):
    scratch.write(doubling=DOUBLE)
    assert compiles(scratch)
    (file,) = scratch.folder.glob("__pycache__/*")
    file.write_bytes(damage(file.read_bytes()))
    assert [compiles(scratch), compiles(scratch)] == [True, False]


def test_a_full_disk_costs_only_the_compiling(scratch, monkeypatch):
    scratch.write(doubling=DOUBLE)
    forbid_writing(monkeypatch, errno.ENOSPC)
    assert [compiles(scratch), compiles(scratch)] == [True, True]


def test_a_warm_cache_is_used_where_nothing_can_be_written(scratch, monkeypatch):
    scratch.write(doubling=DOUBLE)
    assert compiles(scratch)
    forbid_writing(monkeypatch, errno.EROFS)
    assert not compiles(scratch)


def test_the_users_cache_stands_in_for_the_packages(scratch):
    scratch.write(doubling=DOUBLE)
    (scratch.folder / "__pycache__").touch()
    assert [compiles(scratch), compiles(scratch)] == [True, False]
    assert list(scratch.user_cache.rglob("*.nbc"))


def test_numba_cache_dir_is_the_only_folder_if_it_is_set(scratch, monkeypatch, tmp_path):
    scratch.write(doubling=DOUBLE)
    assert compiles(scratch)
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "chosen"))
    assert [compiles(scratch), compiles(scratch)] == [True, False]
    assert list(tmp_path.glob("chosen/*.nbc"))


@pytest.mark.parametrize(
    ("line", "edited"),
    [
        ("from momdp_dsl.scratch.far import STEP", "far"),
        ("from momdp_dsl.scratch import idle, far; STEP = far.STEP", "far"),
        ("from momdp_dsl.scratch import (\n    far,\n)\nSTEP = far.STEP", "far"),
        ("from momdp_dsl.scratch import STEP", "__init__"),
    ],
)
def test_editing_a_module_that_is_imported_through_another_compiles_again(scratch, line, edited):
    scratch.write(
        top="from momdp_dsl.scratch.near import step\n@kernel\ndef advance(number):\n    return number + step()",
        near=f"{line}\n@inner\ndef step():\n    return STEP",
        idle="",
    )
    for step in (1, 2):
        scratch.write(**{edited: f"STEP = {step}"})
        assert scratch.fresh("top").advance(10) == 10 + step
    scratch.write(unrelated="STEP = 3")
    advance = scratch.fresh("top").advance
    assert (advance(10), dict(advance.stats.cache_misses)) == (12, {})
