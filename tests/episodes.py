"""Run a policy in its environment as a user would."""

import numpy as np


def episode_return(env, policy, seed=None):
    """In the spec's own signs."""
    program = env.unwrapped.program
    observation, info = env.reset(seed=seed)
    policy.reset()
    total, weight, reward, ended = 0.0, 1.0, None, False
    while not ended and weight > 1e-10:
        observation, reward, ended, _, info = env.step(policy.act(observation, reward, info["action_mask"]))
        total, weight = total + weight * reward, weight * program.discount
    return total * program.signs


def mean_return(env, policy, episodes):
    """The mean and its standard error."""
    returns = np.array([episode_return(env, policy, seed) for seed in range(episodes)])
    return returns.mean(axis=0), returns.std(axis=0) / episodes**0.5
