"""How a task file describes an app's own data, so that it can be read with no Python."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from afteraction.schemas.validation import ONE_OR_MORE, Model

Identifier = Annotated[str, Field(pattern=r"^[a-z][a-z0-9_]*$")]

# The columns that the view of a declared table has besides its fields.
SNAPSHOT_VIEW_COLUMNS = ("episode_id", "device", "role", "ref", "ts", "phase", "change", "is_new", "local_time")
LOG_VIEW_COLUMNS = ("episode_id", "device", "role", "ref", "ts", "in_window")


class DeclaredField(Model):
    type: Literal["text", "address", "integer", "number", "boolean", "json"]
    # The column, or the dotted path in a JSON object. Default: the field's own name.
    origin: str | None = Field(None, alias="from")
    # A JSON field that no record has is taken for a changed format, unless the app is known to leave it out.
    optional: bool = False

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, data: Any) -> Any:
        return {"type": data} if isinstance(data, str) else data


class DeclaredTime(Model):
    """The column that holds a row's creation time. `iso` text without an offset is in the device's zone."""

    column: str
    unit: Literal["s", "ms", "us", "ns", "iso"]
    epoch: Literal["unix", "apple"] = "unix"


class DeclaredTable(Model):
    # The SQLite table, or the dotted path of a list in a JSON document ("" for the top). Default: its own name.
    origin: str | None = Field(None, alias="from")
    id: Annotated[tuple[str, ...], ONE_OR_MORE] = ()
    time: DeclaredTime | None = None
    fields: Annotated[dict[Identifier, DeclaredField], Field(min_length=1)]
    # New rows with these values are things that the agent sent out. `true` stands for every new row.
    effect: bool | dict[Identifier, Any] = False

    def shows_effect(self, values: Mapping[str, Any]) -> bool:
        if isinstance(self.effect, bool):
            return self.effect
        return all(values[name] == wanted for name, wanted in self.effect.items())

    @model_validator(mode="after")
    def _free_names(self) -> Self:
        if taken := sorted(self.fields.keys() & {*SNAPSHOT_VIEW_COLUMNS, *LOG_VIEW_COLUMNS}):
            raise ValueError(f"the view has a column {taken[0]} already; rename the field and give it `from`")
        if isinstance(self.effect, dict) and (unknown := sorted(self.effect.keys() - self.fields.keys())):
            raise ValueError(f"`effect` tests {unknown[0]}, which is not among the fields; add it")
        if self.effect and self.time is None:
            raise ValueError("an effect is set against the input before it, so its table needs `time`")
        return self


class Declaration(Model):
    kind: Literal["sqlite", "json", "jsonl"]
    # Where the file lives on the device, for whoever captures it.
    device_path: str | None = None
    tables: Annotated[dict[Identifier, DeclaredTable], Field(min_length=1)]

    @model_validator(mode="after")
    def _fits_its_kind(self) -> Self:
        if self.kind != "jsonl":
            if lacking := [name for name, table in self.tables.items() if not table.id]:
                raise ValueError(f"table {lacking[0]} needs `id`: the columns that identify a row in both snapshots")
        elif len(self.tables) > 1 or not all(table.time for table in self.tables.values()):
            raise ValueError("a jsonl log has exactly one table, and it needs `time`")
        elif any(table.effect for table in self.tables.values()):
            raise ValueError("only a snapshot's rows can be effects; remove `effect` from the jsonl log")
        return self

    @property
    def undated(self) -> bool:
        return any(table.time is None for table in self.tables.values())
