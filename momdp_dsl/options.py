"""The base of each algorithm's options record."""

from pydantic import BaseModel, ConfigDict


class Options(BaseModel):
    """Fields are `md.solve`'s keywords and the command's flags; a field's description is its help text."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)
