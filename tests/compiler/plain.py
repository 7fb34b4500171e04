"""A plain interpreter of the program form, to hold the compiler against. It follows every branch, merging none.

It has no tolerance for floating-point noise, so it is for programs whose numbers are exact in binary.
"""

import math
import operator
from collections import Counter
from itertools import product

from hypothesis import assume

from momdp_dsl.language import syntax as s

SIGNS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "//": operator.floordiv, "%": operator.mod}
SIGNS |= {"==": operator.eq, "!=": operator.ne, "<": operator.lt, "<=": operator.le, ">": operator.gt}
SIGNS |= {"/": operator.truediv, "in": lambda a, b: a in b, "not in": lambda a, b: a not in b}
FUNCTIONS = {"min": min, "max": max, "abs": abs, "len": len, "sum": sum, "any": any, "all": all}
FAILURES = (ArithmeticError, LookupError, ValueError, AssertionError)


class Plain:
    """An environment is one dict of variables, rewards and locals. Generated programs never reuse a name."""

    def __init__(self, spec):
        self.spec, self.constants = spec, spec.meaning.constants
        self.called = {item.name: item for item in (*spec.definitions, *spec.rules)}

    def value(self, node, env):
        match node:
            case s.Literal():
                return node.value
            case s.Name():
                return env[node.name] if node.name in env else self.constants[node.name]
            case s.ListOf():
                return tuple(self.value(item, env) for item in node.items)
            case s.Range():
                return range(int(self.value(node.low, env)), int(self.value(node.high, env)) + 1)
            case s.Comprehension():
                return tuple(self.elements(node, env))
            case s.Unary():
                return (operator.not_ if node.operator == "not" else operator.neg)(self.value(node.operand, env))
            case s.Arithmetic():
                result = self.value(node.first, env)
                for sign, operand in node.steps:
                    result = SIGNS[sign](result, self.value(operand, env))
                return result
            case s.Comparison():
                left = self.value(node.first, env)
                return all(SIGNS[sign](left, left := self.value(right, env)) for sign, right in node.links)
            case s.Logic():
                for operand in node.operands:
                    if bool(result := self.value(operand, env)) == (node.operator == "or"):
                        break
                return result
            case s.Conditional():
                return self.value(next((v for test, v in node.choices if self.value(test, env)), node.otherwise), env)
            case s.Index():
                items = self.value(node.sequence, env)
                return items[self.index(node.index, items, env)]
            case s.Call(arguments=(s.Comprehension() as only,)) if node.function in ("any", "all"):
                return FUNCTIONS[node.function](self.elements(only, env))
            case s.Call(function=name) if name in FUNCTIONS:
                return FUNCTIONS[name](*(self.value(argument, env) for argument in node.arguments))
        return self.value(self.called[node.function].value, self.with_arguments(node, env))

    def elements(self, node, env):
        for item in self.value(node.over, env):
            inner = env | {node.variable: item}
            if node.condition is None or self.value(node.condition, inner):
                yield self.value(node.element, inner)

    def index(self, node, items, env):
        return range(len(items)).index(self.value(node, env))

    def with_arguments(self, call, env):
        values = [self.value(argument, env) for argument in call.arguments]
        return env | dict(zip(self.called[call.function].parameters, values, strict=True))

    def draws(self, statement, env):
        if statement.operator != "~":
            return [(1, self.value(statement.value, env))]
        a, b = (self.value(statement.value.arguments[place], env) for place in (0, -1))
        match statement.value.function:
            case "uniform":
                assert a <= b
                return [(1 / (b - a + 1), k) for k in range(int(a), int(b) + 1)]
            case "binomial":
                chances = [math.comb(int(a), k) * b**k * (1 - b) ** (a - k) for k in range(int(a) + 1)]
            case kind:
                chances = [1 - a, a] if kind == "bernoulli" else a
        return [(chance, k) for k, chance in enumerate(chances) if chance]

    def run(self, block, branches):
        """Branches are (probability, environment) pairs; one that has ended has "end" in its environment."""
        for statement in block:
            branches = [
                (p * q, after)
                for p, env in branches
                for q, after in ([(1, env)] if "end" in env else self.statement(statement, env))
            ]
            assume(len(branches) <= 500)  # draws in nested loops are too slow without merging
        return branches

    def statement(self, node, env):
        here = [(1, env)]
        match node:
            case s.Let():
                return [(p, env | {node.name: value}) for p, value in self.draws(node, env)]
            case s.Assign():
                return [(p, env | {node.target: self.assigned(node, value, env)}) for p, value in self.draws(node, env)]
            case s.Reward():
                a, b = self.value(node.vector, env)
                return [(1, env | {"a": env["a"] + a, "b": env["b"] + b})]
            case s.If():
                return self.run(next(body for test, body in node.arms if not test or self.value(test, env)), here)
            case s.Chance():
                chances = [self.value(chance, env) for chance, _ in node.arms[:-1]]
                arms = zip([*chances, 1 - sum(chances)], node.arms, strict=True)
                return [branch for p, (_, body) in arms if p for branch in self.run(body, [(p, env)])]
            case s.For():
                for item in self.value(node.over, env):
                    here = self.run(node.body, [(p, inner | {node.variable: item}) for p, inner in here])
                return here
            case s.Call():
                return self.run(self.called[node.function].body, [(1, self.with_arguments(node, env))])
            case s.Assert():
                assert self.value(node.condition, env)
                return here
        return [(1, env | {"end": True})]

    def assigned(self, node, value, env):
        old = env[node.target]
        place = None if node.index is None else self.index(node.index, old, env)
        if node.operator in ("+=", "-="):
            value = SIGNS[node.operator[0]](old if place is None else old[place], value)
        return value if place is None else (*old[:place], value, *old[place + 1 :])

    def observation(self, env):
        entries = []
        for variable in self.spec.meaning.variables:
            domain = range(variable.domain.low, variable.domain.high + 1)
            entries += map(domain.index, env[variable.name] if variable.is_array else [env[variable.name]])
        return (*entries, env["now"]) if self.spec.horizon else tuple(entries)

    def is_terminal(self, env):
        return any(self.value(condition, env) for condition in self.spec.terminal)

    def model(self):
        """The starts, and each reachable (observation, action)'s outcomes, in the form of `steps.outcomes_of`."""
        spec, starts, steps, waiting = self.spec, Counter(), {}, {}
        first = {item.name: item.initial if item.is_array else item.initial[0] for item in spec.meaning.variables}

        def reach(env):
            waiting.setdefault(self.observation(env), {name: env[name] for name in (*first, "now")} | {"a": 0, "b": 0})
            return self.observation(env)

        for p, env in self.run(spec.start, [(1, first | {"now": 0})]):
            self.observation(env)
            starts[None if self.is_terminal(env) else reach(env)] += p
        actions = [
            (action, {name: value for (name, _), value in zip(action.parameters, values, strict=True)})
            for action, domains in zip(spec.actions, spec.meaning.parameters, strict=True)
            for values in product(*(range(domain.low, domain.high + 1) for domain in domains))
        ]
        done = set()
        while states := [state for state in waiting if state not in done]:
            for state, (number, (action, arguments)) in product(states, enumerate(actions)):
                done.add(state)
                if not action.guard or self.value(action.guard, waiting[state] | arguments):
                    steps[state, number] = self.outcomes(action, waiting[state] | arguments, reach)
        return starts, steps

    def outcomes(self, action, before, reach):
        outcomes = Counter()
        for p, env in self.run(action.body, [(1, before)]):
            self.observation(env)
            if "end" in env or self.is_terminal(env) or env["now"] + 1 == self.spec.meaning.horizon:
                going = {name: value for name, value in env.items() if name != "end"}
                for q, last in self.run(self.spec.final, [(p, going)]):
                    outcomes[None, (last["a"], -last["b"])] += q
            else:
                outcomes[reach(env | {"now": env["now"] + bool(self.spec.horizon)}), (env["a"], -env["b"])] += p
        return outcomes
