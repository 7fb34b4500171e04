"""The kinds of policy that a result file may hold. Each stores itself, as `policies/stored.py` says."""

from momdp_dsl.envs.translated import TranslatedPolicy
from momdp_dsl.learners.baselines.gradient import ActorPolicy
from momdp_dsl.learners.baselines.welfare import WelfarePolicy
from momdp_dsl.learners.cdqn.policy import NetworkPolicy
from momdp_dsl.policies.controller import ControllerPolicy, StationaryPolicy
from momdp_dsl.policies.lookup import LookupPolicy
from momdp_dsl.policies.policy import Policies
from momdp_dsl.policies.stored import Parts, StorablePolicy, require

KINDS: list[type[StorablePolicy]] = [
    ControllerPolicy,
    StationaryPolicy,
    LookupPolicy,
    NetworkPolicy,
    WelfarePolicy,
    ActorPolicy,
    TranslatedPolicy,
]


def restored_policies(parts: Parts) -> Policies:
    if parts.content["kind"] == "none":
        return Policies([].__getitem__, [])
    matching = [each for each in KINDS if each.kind == parts.content["kind"]]
    require(matching, "its policies are of no known kind")
    return matching[0].restored(parts)
