"""The base of each algorithm's options record."""

from pydantic import BaseModel, ConfigDict, Field


class Options(BaseModel):
    """Fields are `md.solve`'s keywords and the command's flags; a field's description is its help text."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


class UtilityOptions(Options):
    """For the algorithms that maximise the expected utility of the return."""

    utility: str | None = Field(
        None, description="A utility of the spec, or an expression. Not needed where the spec has just one."
    )
