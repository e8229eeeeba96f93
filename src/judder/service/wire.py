"""Blocks and stream names as they arrive over HTTP or MQTT, and the ways to refuse them."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, StrictFloat, ValidationError, create_model
from pydantic_core import from_json

from judder.errors import DataError, JudderError
from judder.monitor import Block
from judder.monitor.settings import StreamSettings

MAX_BLOCK_BYTES = 4 << 20
MAX_FILE_BYTES = 256 << 20
MAX_NAME = 200

_ROUTES = ("blocks", "recordings", "results", "trend", "spectrum")  # below a stream's own URL
_Row = Annotated[list[StrictFloat], Field(fail_fast=True)]
_Text = str | float | int | None


class RefusedError(JudderError):
    """A request that is well formed but cannot be met, with the HTTP status that says why."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class _Numbered(BaseModel):
    """A block of one stream. Settings hold until they are sent again, or sent empty.

    Any other field is a column of a manifest, such as one of the model's inputs.
    """

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, _Text]

    samples: _Row | Annotated[list[_Row], Field(fail_fast=True)] | None = Field(
        None, description="In JSON only: a list of numbers, or one such list for each channel."
    )
    seq: int | None = Field(
        None, ge=0, lt=2**53, description="The block's number, which rises by one each time."
    )
    session: str | None = Field(
        None, max_length=100, description="Any text. A new one starts the numbering afresh."
    )
    last: bool = Field(False, description="This block ends a recording, such as one cut.")


# A number in a query has no thousands separator, so it is read as a number before it is a cell.
_KINDS: dict[type, Any] = {
    float: Annotated[float | str | None, Field(union_mode="left_to_right")],
    list: list[str] | str | None,
    bool: bool | str | None,
}
_SETTINGS: dict[str, Any] = {
    name: (_KINDS.get(term["kind"], _Text), Field(None, description=term["help"]))
    for name, term in StreamSettings.terms().items()
    if name not in ("label", "wear_um")
}
Message = create_model("Message", __base__=_Numbered, __doc__=_Numbered.__doc__, **_SETTINGS)


def block_of(fields: Mapping[str, object], samples: bytes | None) -> Block:
    if samples is None and fields.get("samples") is None:
        raise DataError('The block has no "samples".')
    try:
        message = Message.model_validate(fields)
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
        field = str(first["loc"][0])[:MAX_NAME]
        cause = (
            "they must be numbers, not NaN, null or text" if field == "samples" else first["msg"]
        )
        raise DataError(f"The block has wrong {field}: {cause}.") from None
    values = (message.samples or []) if samples is None else samples
    settings = {key: value for key, value in message if key not in Block.__annotations__}
    return Block(values, message.seq, message.session, message.last, settings)


def json_fields(text: bytes) -> dict[str, object]:
    try:
        fields = from_json(text)
    except ValueError as error:
        raise DataError(f"The block is not JSON: {error}.") from None
    if not isinstance(fields, dict):
        raise DataError('The block must be a JSON object, such as {"samples": [...]}.')
    return fields


def checked_name(name: str) -> str:
    """A name is any text that can be told from others in a URL. Slashes may group streams."""
    parts = name.split("/")
    if len(name) > MAX_NAME or not name.isprintable() or {"", ".", ".."} & set(parts):
        raise DataError(
            f"{name[:MAX_NAME]!r} will not do as a stream's name. It takes up to {MAX_NAME} "
            "printable characters, with no part between slashes empty or only dots."
        )
    if len(parts) > 1 and parts[-1] in _ROUTES:
        raise DataError(f"A stream's name cannot end in /{parts[-1]}, which is one of its routes.")
    return name
