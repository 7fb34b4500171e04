"""What is compared: each algorithm or agent with its own options, and the options that all share."""

import ast
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from momdp_dsl.algorithms import ALGORITHMS, LEARNERS, algorithm_named, options_for
from momdp_dsl.base.errors import MomdpError, flag
from momdp_dsl.base.options import Options, UtilityOptions, described
from momdp_dsl.base.text import printable
from momdp_dsl.comparison.agent_runs import AgentOptions, packed_agent
from momdp_dsl.comparison.parcels import Parcel
from momdp_dsl.comparison.sweeps import Values, combinations, shown
from momdp_dsl.verification.truth import SOLVERS, taken_by
from momdp_dsl.verification.user_code import Agent, AgentLike, agent_from, learns_utility, require_steps

AlgoLike = str | Mapping[str, Any]

_EXAMPLE = "pq:update=stamps,step-size=0.2"
_AGENT_EXAMPLE = "my_learner:learn:label=ours,rate=0.2"
# A value can have commas of its own, as in `epsilon=0.1,2` and `utility=min(a, b)`.
_BEFORE_OPTION = re.compile(r"[,\s]+(?=[a-z][\w-]*=(?!=))")


class Contender(NamedTuple):
    label: str
    algo: str  # or the agent's name
    options: dict[str, Any]
    agent: Agent | None = None
    parcel: Parcel | None = None  # the agent, with the keywords of its own

    @property
    def is_learner(self) -> bool:
        return self.agent is not None or self.algo in LEARNERS

    @property
    def learns_utility(self) -> bool:
        if self.agent is not None:
            return learns_utility(self.agent, self.options.get("utility"))
        return issubclass(ALGORITHMS[self.algo].options, UtilityOptions)

    def taken(self, options: Mapping[str, Any]) -> dict[str, Any]:
        if self.agent is None:
            return taken_by(self.algo, options)
        return {name: value for name, value in options.items() if name in AgentOptions.model_fields}

    def checked(self, options: Mapping[str, Any]) -> Options:
        """Refuses now what every run would."""
        if self.agent is None:
            return options_for(self.algo, options)
        record = described(AgentOptions, options)
        require_steps(self.agent, record.steps)
        if record.rerun and record.steps is None:
            raise MomdpError("--rerun needs the largest budget", "give it with --steps")
        return record


def contenders_from(
    algos: Iterable[AlgoLike], agents: Iterable[AgentLike | AlgoLike], shared: Mapping[str, Any], swept: Values
) -> list[Contender]:
    """A shared or swept option goes to each algorithm that has a use for it, unless that has its own."""
    by_label: dict[str, Contender] = {}
    used = {"steps", *(name for solver in SOLVERS for name in taken_by(solver, shared))} - {"utility", *swept}
    for given in (*map(_algorithm, algos), *map(_agent, agents)):
        label, own = given.label, given.options
        if "seed" in own or "seed" in swept:
            raise MomdpError("every algorithm has the same seeds", "use --seed and --seeds")
        for values in combinations({name: each for name, each in given.taken(swept).items() if name not in own}):
            options = given.taken(shared) | values | own
            idle = given.checked(options).idle()
            for name in idle.keys() & own.keys():
                raise MomdpError(printable(f"in `{label}`, {idle[name]}"))
            options = {name: value for name, value in options.items() if name not in idle}
            used |= options.keys() - own.keys()
            varied = {name: values[name] for name in values if name in options}
            contender = given._replace(label=_labelled(label, varied), options=options)
            if by_label.setdefault(contender.label, contender) != contender:
                raise MomdpError(printable(f"two algorithms have the label `{label}`"), "give each its own `label`")
    if not by_label:
        fix = f"give --algo with some of {', '.join(ALGORITHMS)}, or --agent with your own learner"
        raise MomdpError("there is nothing to compare", fix)
    for name in sorted({*shared, *swept} - used):
        _refuse_unused(name, shared[name] if name in shared else swept[name][0], list(by_label.values()))
    return list(by_label.values())


def _refuse_unused(name: str, value: Any, contenders: Sequence[Contender]) -> None:
    takers = [contender for contender in contenders if contender.taken({name: value})]
    first = (takers or contenders)[0]
    if not takers and name == "rerun":
        raise MomdpError("--rerun is for your own learners", "name one with --agent")
    if not takers and first.agent is not None:
        fix = f"if it is one of the function's own parameters, write `{first.algo}:{name}={shown(value)}`"
        raise MomdpError(printable(f"an agent has no option {flag(name)}"), fix)
    idle = first.checked(first.options | {name: value}).idle()  # refuses, and says whose option it is
    cause = idle.get(name, f"each algorithm that has `{name}` sets its own")
    raise MomdpError(f"no algorithm here would use `{name}`: {cause}")


def _algorithm(given: AlgoLike) -> Contender:
    if isinstance(given, str):
        algo, _, rest = given.partition(":")
        if re.search(r"[\s,=]", algo := algo.strip()):
            fix = f"give each apart with --algo, and put options after a colon, as in {_EXAMPLE}"
            raise MomdpError(printable(f"`{algo}` is not one algorithm's name"), fix)
        options = _options_in(rest, given, _EXAMPLE)
    elif isinstance(given, Mapping) and "algo" in given:
        options = dict(given)
        algo = options.pop("algo")
    else:
        example = '"pq", or a dict such as {"algo": "pq", "update": "stamps"}'
        fixes = ["give your own learner as `agent`"] if callable(given) else []
        raise MomdpError(f"an algorithm is a name such as {example}, not {given!r:.60}", *fixes)
    algorithm_named(algo)
    label = options.pop("label", None)
    return Contender(str(label or _labelled(algo, options)), algo, options)


def _agent(given: AgentLike | AlgoLike) -> Contender:
    options: dict[str, Any] = {}
    if isinstance(given, Mapping):
        options = dict(given)
        if "agent" not in options:
            raise MomdpError('a dict for an agent needs the key "agent", as in {"agent": learn, "label": "ours"}')
        agent = agent_from(options.pop("agent"))
    elif isinstance(given, str) and given.count(":") > 1:
        module, function, rest = given.split(":", 2)
        agent, texts = agent_from(f"{module}:{function}"), _options_in(rest, given, _AGENT_EXAMPLE)
        options = {
            name: text if name in ("label", *AgentOptions.model_fields) else _literal(text)
            for name, text in texts.items()
        }
    else:
        agent = agent_from(given)
    label = options.pop("label", None) or _labelled(agent.name, options)
    keywords = {name: options.pop(name) for name in sorted(options.keys() - AgentOptions.model_fields.keys())}
    return Contender(str(label), agent.name, options, agent, packed_agent(agent, keywords))


def _literal(text: str) -> Any:
    with suppress(ValueError, SyntaxError, TypeError):
        return ast.literal_eval(text.capitalize() if text in ("true", "false", "none") else text)
    return text


def _labelled(label: str, options: Mapping[str, Any]) -> str:
    for name, value in options.items():
        label += f"{',' if '=' in label else ':'}{name.replace('_', '-')}={shown(value)}"
    return label


def _options_in(text: str, whole: str, example: str) -> dict[str, Any]:
    options = {}
    for setting in filter(None, _BEFORE_OPTION.split(text.strip(" ,"))):
        name, equals, value = setting.partition("=")
        name = name.strip().replace("-", "_")
        if not equals or name in options:
            cause = f"in `{whole}`, " + (f"`{name}` is set twice" if equals else f"`{setting}` has no value")
            raise MomdpError(printable(cause), f"give each option once, as in {example}")
        options[name] = value.strip()
    return options
