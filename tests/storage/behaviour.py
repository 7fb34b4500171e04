"""All that a user can see of a result's policies. As a program, it prints that for each saved result."""

import json
import sys

import momdp_dsl as md
from tests.episodes import episode_return


class Watched:
    def __init__(self, policy):
        self.policy, self.reset, self.actions = policy, policy.reset, []

    def act(self, *seen):
        self.actions.append(self.policy.act(*seen))
        return self.actions[-1]


def behaviour(result):
    env, policies = md.make_env(result.spec), [Watched(policy) for policy in result.policies]
    for policy in policies:
        for seed in range(5):
            episode_return(env, policy, seed)
    worths = [md.evaluate(result.spec, policy).tolist() for policy in result.policies]
    return [result.to_json(), worths, [policy.actions for policy in policies]]


if __name__ == "__main__":
    print(json.dumps([behaviour(md.load_result(path)) for path in sys.argv[1:]]))
