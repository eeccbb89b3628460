"""A submission, for the OpenAPI description. The checks are in `wire`, where the engine shares them."""

import json
from functools import partial
from typing import Annotated, Any, Literal

from pydantic import Field

from torchyard.http.bodies import MAX_TITLE_LENGTH, Strict
from torchyard.http.openapi import schema_of
from torchyard.jobs.bodies import MAX_FILES
from torchyard.wire.catalog import DTYPES, OPTIMIZERS
from torchyard.wire.jobs import MAX_STEPS, MAX_USAGE_LENGTH
from torchyard.wire.program import LABELS, MAX_NAME_LENGTH, VERSION

_EXAMPLE = {
    "program": {
        "version": VERSION,
        "inputs": ["x", "y"],
        "parameters": ["w"],
        "ops": [
            {"op": "torch.mul", "args": [{"ref": "x"}, {"ref": "w"}], "out": "guess"},
            {"op": "F.mse_loss", "args": [{"ref": "guess"}, {"ref": "y"}], "out": "loss"},
        ],
        "outputs": ["loss"],
    },
    "tensors": {"x": [1, 2, 3], "y": [2, 4, 6], "w": 0},
    "optimizer": {"kind": "SGD", "lr": 0.1},
    "steps": 10,
}

_Names = list[Annotated[str, Field(min_length=1, max_length=MAX_NAME_LENGTH)]]
_Values = list[Any] | float | bool
_optional = partial(Field, default_factory=lambda: None)
"""For a field that may be left out, but has no default and may not be null."""


class Operation(Strict):
    op: str = Field(examples=["F.linear", "torch.randn", "Tensor.sum"])
    args: list[Any] = Field([])
    kwargs: dict[str, Any] = Field({})
    out: str | list[str | None] | None = None
    grad: bool = True
    inference: bool = False
    autocast: str = ""
    line: str = ""
    label: str = Field("cpu", json_schema_extra={"enum": [*LABELS]})


class Program(Strict):
    version: int = Field(ge=1, le=VERSION)
    inputs: _Names = Field([])
    parameters: _Names = Field([])
    state: _Names = Field([])
    outputs: _Names
    optimizers: dict[str, Any] = Field({})
    ops: list[Operation]
    default_dtype: Literal["float32", "float64", "float16", "bfloat16"] = "float32"


class TypedValues(Strict):
    dtype: str = _optional(json_schema_extra={"enum": [*DTYPES]})
    values: _Values = _optional()


class Optimizer(Strict, extra="allow"):
    kind: str = Field(json_schema_extra={"enum": [*OPTIMIZERS]})
    lr: float = _optional()


class NewJob(Strict):
    program: Program = _optional()
    tensors: dict[str, _Values | TypedValues] = Field({})
    safetensors: str = _optional(json_schema_extra={"contentEncoding": "base64"})
    optimizer: Optimizer = _optional()
    steps: int = Field(1, ge=1, le=MAX_STEPS)
    seed: int = _optional(ge=0, le=2**53)
    weights: dict[str, str] = _optional(
        description="For each name in the job's weights, one of the program's tensors."
    )
    usage: str = Field("", max_length=MAX_USAGE_LENGTH, description="How to load the weights.")
    title: str = Field("", max_length=MAX_TITLE_LENGTH)
    earlier: str = _optional(alias="from", description="An earlier job, which supplies whatever is left out.")


class JobForm(Strict):
    request: str = Field(description="The JSON.", examples=[json.dumps(_EXAMPLE)])
    safetensors: list[Annotated[str, Field(json_schema_extra={"format": "binary"})]] = _optional(
        max_length=MAX_FILES
    )


REQUEST_BODY = {
    "required": True,
    "content": {
        "application/json": {"schema": schema_of(NewJob), "example": _EXAMPLE},
        "multipart/form-data": {"schema": schema_of(JobForm)},
    },
}
