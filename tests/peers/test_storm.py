import numpy as np
import pytest

import momdp_dsl as md

pytestmark = pytest.mark.peers


def test_storm_finds_the_same_convex_front():
    from benchmarks.convex import storm_front

    theirs = np.array(storm_front(5, 1e-5))
    ours = md.solve("terrain", "convex", constants={"size": 5, "slip": 0.1}).front
    for w in np.linspace(0, 1, 41):
        assert (ours @ [w, 1 - w]).min() == pytest.approx((theirs @ [w, 1 - w]).min(), abs=1e-3)
