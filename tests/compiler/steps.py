"""Reading a model's steps as plain dictionaries."""

from momdp_dsl.compiler.lowering import compile_spec
from momdp_dsl.language.loading import loads
from momdp_dsl.model.build import build_model
from momdp_dsl.model.model import END


def model_of(text, constants=None):
    return build_model(compile_spec(loads(text, constants)))


def observed(model, state):
    return None if state == END else tuple(model.observations[state].tolist())


def outcomes_of(model, choice):
    """The probability of each (next observation or None, reward)."""
    return {
        (observed(model, model.target[at]), tuple(model.rewards_of(at).tolist())): model.probability[at]
        for at in range(model.outcome_start[choice], model.outcome_start[choice + 1])
    }


def rewards_of(statements, declarations=""):
    """The probability of each reward of a one-step episode."""
    model = model_of(f"maximize r\n{declarations}\naction go {{\n{statements}\nend }}")
    return {reward[0]: probability for (_, reward), probability in outcomes_of(model, 0).items()}
