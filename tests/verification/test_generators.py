import random

import numpy as np
import pytest

import momdp_dsl as md


def test_an_agent_gets_seeded_generators_and_the_caller_gets_its_own_back():
    torch = pytest.importorskip("torch")
    drawn = []

    def draw(env=None):
        drawn.append((random.random(), np.random.random(), torch.rand(1).item()))
        return []

    def seed_all(seed):
        for seed_one in (random.seed, np.random.seed, torch.manual_seed):
            seed_one(seed)

    for seed in (3, 7):
        seed_all(seed)
        draw()
    seed_all(7)
    md.verify("space_traders", agent=draw, seed=3)
    draw()
    assert drawn[2:] == drawn[:2]
