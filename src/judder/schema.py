"""The base of everything that a model file stores as JSON."""

from pydantic import BaseModel, ConfigDict


class Schema(BaseModel):
    """Immutable and validated. A key that is not known is an error."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)
