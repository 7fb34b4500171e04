"""The limit on a model's memory, and how it follows the machine."""

import subprocess
import sys
from dataclasses import replace

import pytest

import momdp_dsl as md
from momdp_dsl.base import limits
from momdp_dsl.base.errors import LimitError
from momdp_dsl.compiler.lowering import compile_spec
from momdp_dsl.model.build import build_model

# A million outcomes: 12 MB if each choice has one reward, and 44 MB if each outcome has its own.
WIDE = "maximize a, b, c, d; var x: 0..999 = 0; action go {{ x ~ uniform(0, 999); a += {} }}"


@pytest.mark.parametrize(
    ("memberships", "files", "expected"),
    [
        ("0::/\n", {"memory.max": "1000\n"}, [1000]),
        ("0::/\n", {"memory.max": "max\n"}, []),
        ("0::/jobs/mine\n", {"jobs/mine/memory.max": "max", "jobs/memory.max": "7", "other/memory.max": "1"}, [7]),
        ("4:memory:/docker/a:b\n1:cpu:/\n0::/\n", {"memory/memory.limit_in_bytes": "500"}, [500]),
        ("4:memory:/a\n", {"memory/a/memory.limit_in_bytes": "5", "memory/memory.limit_in_bytes": "9"}, [5, 9]),
    ],
)
def test_the_limits_of_control_groups(memberships, files, expected, tmp_path):
    assert limits.cgroup_limits(tmp_path / "not_linux") == []
    for name, text in {"proc/self/cgroup": memberships, **{f"sys/fs/cgroup/{n}": t for n, t in files.items()}}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert limits.cgroup_limits(tmp_path) == expected


def test_a_container_has_less_than_the_machine(monkeypatch):
    monkeypatch.setattr(limits, "cgroup_limits", lambda root: [2**63 - 4096, 10**8])
    assert limits.machine_memory() == 10**8


def test_windows_reads_the_same_physical_memory(monkeypatch):
    pytest.importorskip("psutil")
    monkeypatch.setattr(limits, "cgroup_limits", lambda root: [])
    here = limits.machine_memory()
    monkeypatch.setattr(sys, "platform", "win32")
    assert limits.machine_memory() == pytest.approx(here, rel=0.01)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems do not hold a process to its address space")
def test_the_default_follows_a_cap_on_the_address_space():
    code = "import resource; from momdp_dsl.base import limits\n"
    code += "resource.setrlimit(resource.RLIMIT_AS, (1_500_000_000, -1))\n"
    code += "print(limits.MEMORY.value, limits.OPTIONAL_MEMORY.value)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["500", "500"]


def test_shared_rewards_count_once_but_not_in_a_list_of_outcomes(monkeypatch):
    monkeypatch.setenv("MOMDP_MAX_MEMORY_MB", "15")
    model = md.build_model(md.loads(WIDE.format(1)))
    assert (len(model.target), len(model.reward_rows)) == (10**6, 1000)
    with pytest.raises(LimitError, match=r"(?s)1,000,000 outcomes.*MOMDP_MAX_MEMORY_MB"):
        model.to_networkx()
    with pytest.raises(LimitError, match="MOMDP_MAX_MEMORY_MB"):
        md.build_model(md.loads(WIDE.format("x")))


def test_a_model_that_its_caller_can_do_without_has_the_lower_limit(monkeypatch):
    assert limits.OPTIONAL_MEMORY.value <= 2000
    monkeypatch.setattr(limits, "OPTIONAL_MEMORY", replace(limits.OPTIONAL_MEMORY, default=30))
    program = compile_spec(md.loads(WIDE.format(1)))
    assert build_model(program).states == 1000
    with pytest.raises(LimitError, match="limit of 30 MB"):
        build_model(program, max_states=10**6)
    monkeypatch.setenv("MOMDP_MAX_MEMORY_MB", "50")
    assert build_model(program, max_states=10**6).states == 1000
