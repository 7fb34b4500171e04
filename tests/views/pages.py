"""What the report's page is given, read without a browser."""

import gzip
import json
import re
from base64 import b64decode

import numpy as np

import momdp_dsl as md


def page_data(result, path):
    md.report(result, path, truth=False)
    packed = re.search(r'id="data"[^>]*>([^<]*)', path.read_text("utf-8"))[1]
    return json.loads(gzip.decompress(b64decode(packed)))


def worths_in(chain):
    """Each point's expected return, from the chain alone."""
    pairs, reward = len(chain["choice"]), np.array(chain["reward"]).T
    moves, gains = np.zeros((pairs + 1, pairs + 1)), np.zeros((pairs + 1, reward.shape[1]))  # -1, the end, comes last
    successors = iter(chain["successor"])
    for pair, choice in enumerate(chain["choice"]):
        for outcome in range(*chain["outcomeStart"][choice : choice + 2]):
            moves[pair, next(successors)] += chain["probability"][outcome]
            gains[pair] += chain["probability"][outcome] * reward[outcome]
    values = np.linalg.solve(np.eye(pairs + 1) - chain["discount"] * moves, gains)
    return chain["startProbability"] @ values[np.reshape(chain["starts"], (-1, len(chain["startProbability"])))]
