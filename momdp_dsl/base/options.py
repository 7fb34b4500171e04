"""The base of each algorithm's options record."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, ValidationInfo, field_validator

from momdp_dsl.base.errors import MomdpError, flag

_EXPONENT = re.compile(r"\d+(\.\d*)?[eE]\+?\d+")


def _from_percent(given: Any) -> Any:
    return float(given[:-1]) / 100 if isinstance(given, str) and given.endswith("%") else given


Share = Annotated[
    float, BeforeValidator(_from_percent), Field(ge=0, lt=1, description="a share below 1, such as 0.02 or 2%")
]


class Options(BaseModel):
    """Fields are `md.solve`'s keywords and the command's flags; a field's description is its help text."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @field_validator("*", mode="before")
    @classmethod
    def _count_with_exponent(cls, given: Any, info: ValidationInfo) -> Any:
        """As in `--steps 1e6`."""
        is_count = cls.model_fields[str(info.field_name)].annotation in (int, int | None)
        return float(given) if is_count and isinstance(given, str) and _EXPONENT.fullmatch(given) else given

    def idle(self) -> dict[str, str]:
        """Why each option that was given, and has no effect beside the others, has none."""
        return {name: why for name, why in self._without_effect().items() if name in self.model_fields_set}

    def _without_effect(self) -> dict[str, str]:
        return {}


class UtilityOptions(Options):
    """For the algorithms that maximise the expected utility of the return."""

    utility: str | None = Field(
        None, description="A utility of the spec, or an expression. Not needed where the spec has just one."
    )


Record = TypeVar("Record", bound=Options)


def described(record: type[Record], given: Mapping[str, Any]) -> Record:
    """For a record whose descriptions complete "give ...", as the refusal of a bad value does."""
    try:
        return record(**given)
    except ValidationError as invalid:
        name = str(invalid.errors()[0]["loc"][0])
        fix = f"give {record.model_fields[name].description}"
        raise MomdpError(f"option {flag(name)} is {given[name]!r}", fix) from None
