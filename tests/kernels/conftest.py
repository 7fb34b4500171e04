import importlib
import sys

import numba
import pytest

import momdp_dsl
from momdp_dsl.kernels import jit


class Scratch:
    """The package `momdp_dsl.scratch`, in a temporary folder."""

    def __init__(self, root):
        self.folder, self.user_cache = root / "momdp_dsl" / "scratch", root / "user"
        self.folder.mkdir(parents=True)
        self.write(__init__="")

    def write(self, **modules):
        for name, source in modules.items():
            (self.folder / f"{name}.py").write_text(f"from momdp_dsl.kernels.jit import *\n{source}")

    def fresh(self, name):
        """The module, as a new process would find it."""
        self.forget()
        return importlib.import_module(f"momdp_dsl.scratch.{name}")

    def forget(self):
        for name in [name for name in sys.modules if name.startswith("momdp_dsl.scratch")]:
            del sys.modules[name]
        jit._stamp.cache_clear()
        jit._source_and_imports.cache_clear()
        importlib.invalidate_caches()


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    scratch = Scratch(tmp_path)
    monkeypatch.setattr(momdp_dsl, "__path__", [*momdp_dsl.__path__, str(scratch.folder.parent)])
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    monkeypatch.setattr(jit, "_ROOT", tmp_path)
    monkeypatch.setattr(jit, "user_cache_dir", lambda *_: scratch.user_cache)
    yield scratch
    scratch.forget()
    vars(momdp_dsl).pop("scratch", None)
