"""parts.py overrides private methods of Numba. If Numba renames one, kernels stay right and only get slower."""

import re

import pytest
from numba.core import codegen, compiler

SOURCE = """
@inner
def leaf_part(number):
    return number if number < 2 else number * number

@inline
def middle_part(number):
    return leaf_part(number) + leaf_part(number + 1)

@kernel
def first_whole(number):
    return middle_part(number) + leaf_part(number)

@kernel
def second_whole(number):
    return leaf_part(number)
"""


def record(monkeypatch, owner, method, describe):
    calls, original = [], getattr(owner, method)

    def recorded(*arguments, **keywords):
        calls.append(describe(*arguments))
        return original(*arguments, **keywords)

    monkeypatch.setattr(owner, method, recorded)
    return calls


def ours(names):
    return [name for name in names if name.endswith(("_part", "_whole"))]


@pytest.mark.parametrize("step", ["_optimize_final_module", "_finalize_final_module"])
def test_only_kernels_are_optimised_and_become_machine_code(scratch, monkeypatch, step):
    scratch.write(nested=SOURCE)
    libraries = record(monkeypatch, codegen.CPUCodeLibrary, step, lambda library: library.name)
    assert scratch.fresh("nested").first_whole(3) == 34
    assert ours(libraries) == ["first_whole"]


def test_a_part_is_translated_once_for_each_signature(scratch, monkeypatch):
    scratch.write(nested=SOURCE)
    functions = record(monkeypatch, compiler.CompilerBase, "compile_extra", lambda _, function: function.__name__)
    nested = scratch.fresh("nested")
    assert (nested.first_whole(3), nested.second_whole(3), nested.second_whole(2.5)) == (34, 9, 6.25)
    assert [functions.count(name) for name in ("middle_part", "leaf_part")] == [1, 2]


def test_llvm_gets_the_parts_as_private_to_their_kernel_and_must_inline_those_so_marked(scratch, monkeypatch):
    def parts_in(library):
        return {
            name[0]: (function.linkage.name, b"alwaysinline" in b" ".join(function.attributes))
            for function in library._final_module.functions
            if (name := re.search("(leaf|middle)_part", function.name))
        }

    scratch.write(nested=SOURCE)
    optimised = record(monkeypatch, codegen.CPUCodeLibrary, "_optimize_final_module", parts_in)
    scratch.fresh("nested").first_whole(3)
    assert optimised[-1] == {"leaf_part": ("internal", False), "middle_part": ("internal", True)}
