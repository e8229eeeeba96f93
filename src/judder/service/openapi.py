"""The parts of the OpenAPI description that FastAPI cannot infer, and a page that shows it offline.

The routes that take signal read their own bodies, since any column of a manifest is allowed.
"""

from collections.abc import Mapping
from typing import Any

from jinja2 import Environment, PackageLoader

from judder.service.wire import Message
from judder.settings import declared
from judder.settings.vocabulary import Vocabulary

_MESSAGE = Message.model_json_schema()
_FIELDS = _MESSAGE["properties"]
_BINARY = {"type": "string", "format": "binary"}
_REFUSALS = {
    "413": {"description": "The body is too large."},
    "422": {"description": "The input cannot be used. `error` names the cause."},
    "429": {"description": "Overload. Nothing was taken: send it again."},
}
_RAW = "Little-endian float32, with the channels interleaved. The other fields go in the query."

BLOCK = {
    "parameters": [
        {"name": name, "in": "query", "schema": field, "description": field["description"]}
        for name, field in _FIELDS.items()
        if name != "samples"
    ],
    "requestBody": {
        "required": True,
        "content": {
            "application/json": {"schema": _MESSAGE},
            "application/octet-stream": {"schema": _BINARY | {"description": _RAW}},
        },
    },
    "responses": _REFUSALS,
}

_FORM = {
    "type": "object",
    "description": "A file, and any columns of a manifest.",
    "required": ["file"],
    "properties": {
        "file": _BINARY | {"description": "A recording in any format that Judder reads."},
        **{name: _FIELDS[name] for name in declared(Vocabulary)},
    },
}
FILE = {
    "requestBody": {"required": True, "content": {"multipart/form-data": {"schema": _FORM}}},
    "responses": _REFUSALS,
}


def page(description: Mapping[str, Any]) -> str:
    pages = Environment(loader=PackageLoader("judder.service", "static"), autoescape=True)
    return pages.get_template("docs.html").render(paths=description["paths"])
