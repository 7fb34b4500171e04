"""Write a multi-objective MDP in a small language, then solve it exactly or learn it."""

import gymnasium
import lazy_loader

# `gymnasium.make("momdp_dsl:momdp/Spec-v0", path=...)` imports this module and expects to find the name registered.
gymnasium.register(
    "momdp/Spec-v0",
    entry_point="momdp_dsl.exchange.environments:env_from_path",
    vector_entry_point="momdp_dsl.exchange.environments:vector_env_from_path",
    disable_env_checker=True,
)

# Each name is imported on first use, so that a program pays only for the libraries it needs.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
