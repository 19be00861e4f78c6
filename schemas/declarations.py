"""How a task file describes an app's own data, so that it can be read with no Python."""

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, SerializerFunctionWrapHandler, model_serializer, model_validator

from afteraction.schemas import xml_paths
from afteraction.schemas.validation import ONE_OR_MORE, Model

Identifier = Annotated[str, Field(pattern=r"^[a-z][a-z0-9_]*$")]

# The columns that the view of a declared table has besides its fields.
SNAPSHOT_VIEW_COLUMNS = ("episode_id", "device", "role", "ref", "ts", "phase", "change", "is_new", "local_time")
LOG_VIEW_COLUMNS = ("episode_id", "device", "role", "ref", "ts", "in_window")
# What each row of these kinds holds. A table that names no fields gets these, as text.
_OWN_FIELDS = {"keyvalue": ("key", "value"), "text": ("text",)}
_PRINTABLE_KINDS = ("json", "xml", "keyvalue", "text")


class DeclaredField(Model):
    type: Literal["text", "address", "integer", "number", "boolean", "json"]
    # The column, the dotted path in a JSON object, or the path in an XML element. Default: the field's own name.
    origin: str | None = Field(None, alias="from")
    # A JSON field that no record has is taken for a changed format, unless the app is known to leave it out.
    optional: bool = False

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, data: Any) -> Any:
        return {"type": data} if isinstance(data, str) else data


class _Digested(Model):
    """Stores hold a digest of each declaration's dump, which a later keyword may change only where it is used."""

    later_keywords: ClassVar[tuple[str, ...]] = ()

    @model_serializer(mode="wrap")
    def _without_unused_keywords(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        return {key: value for key, value in dump(self).items() if value or key not in self.later_keywords}


class DeclaredTime(_Digested):
    """The column that holds a row's creation time."""

    later_keywords = ("zone", "optional")

    column: str
    unit: Literal["s", "ms", "us", "ns", "iso", "days"]
    epoch: Literal["unix", "apple", "chrome", "julian"] = "unix"
    # The zone of `iso` text with no offset. Default: the device's, or UTC if SQLite fills the column in UTC.
    zone: Literal["utc", "device"] | None = None
    # A row may have no time. Otherwise such a row is a problem.
    optional: bool = False

    @model_validator(mode="after")
    def _fits_its_unit(self) -> Self:
        if self.zone and self.unit != "iso":
            raise ValueError("only `iso` text has a `zone`; remove it")
        if self.epoch == "julian" and self.unit != "days":
            raise ValueError("the `julian` epoch is counted in days; say `unit: days`")
        return self


class DeclaredTable(_Digested):
    later_keywords = ("keyed", "children")

    # The SQLite table, or the path of the rows in a document ("" for the top). Default: its own name.
    origin: str | None = Field(None, alias="from")
    # With none, a row is identified by its content.
    id: Annotated[tuple[str, ...], ONE_OR_MORE] = ()
    time: DeclaredTime | None = None
    fields: Annotated[dict[Identifier, DeclaredField], Field(min_length=1)]
    # New rows with these values are things that the agent sent out. `true` stands for every new row.
    effect: bool | dict[Identifier, Any] = False
    # In JSON: each member of the object at `from` is a row.
    keyed: bool = False
    # In JSON: the path at which a row holds further rows, to any depth.
    children: str | None = None

    @property
    def is_dated(self) -> bool:
        """Whether every row has a time."""
        return self.time is not None and not self.time.optional

    @property
    def origins(self) -> list[str]:
        """Every column or path that is read from a row."""
        fields = [declared.origin or name for name, declared in self.fields.items()]
        return list(dict.fromkeys([*self.id, *fields, *([self.time.column] if self.time else [])]))

    def xml_steps(self, name: str) -> tuple[xml_paths.Step, ...]:
        """The path of its rows in an XML document. Raises ValueError for a bad one."""
        if self.origin is None:
            return xml_paths.parse_steps(f"//{name}")
        return xml_paths.parse_steps(self.origin or xml_paths.ANY_TAG)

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
        if self.effect and not self.is_dated:
            raise ValueError("an effect is set against the input before it, so its table needs `time` in every row")
        return self


class Declaration(Model):
    kind: Literal["sqlite", "json", "jsonl", "xml", "keyvalue", "text", "folder", "document"]
    # Where the file lives on the device, for whoever captures it.
    device_path: str | None = None
    # A shell command that prints the document. Only the recorder runs it; scoring never does.
    command: Annotated[str, Field(pattern=r"\S")] | None = None
    # False if only the final state is captured.
    before: bool = True
    # For `keyvalue`: the escapes and separators of Java's files, which would spoil the values of `settings list`.
    syntax: Literal["properties"] | None = None
    tables: dict[Identifier, DeclaredTable] = {}
    # For `folder`: patterns such as `*.xlsx`, for the files that are read as documents too.
    documents: Annotated[tuple[str, ...], ONE_OR_MORE] = ()

    @model_validator(mode="before")
    @classmethod
    def _with_own_fields(cls, data: Any) -> Any:
        if not isinstance(data, dict) or not isinstance(data.get("tables"), dict):
            return data
        own_fields = _OWN_FIELDS.get(str(data.get("kind")))
        if own_fields is None:
            return data
        tables = {}
        for name, written in data["tables"].items():
            table = {} if written is None else written
            if isinstance(table, dict) and "from" not in table:
                identity = ["key"] if "key" in own_fields else []
                table = {"id": identity, "fields": dict.fromkeys(own_fields, "text")} | table
            tables[name] = table
        return data | {"tables": tables}

    @model_validator(mode="after")
    def _fits_its_kind(self) -> Self:
        if self.kind == "folder" and self.tables:
            raise ValueError("a folder's rows are in the tables `files` and `folders`; remove `tables`")
        if self.kind == "document" and self.tables:
            raise ValueError("a document's rows are in `cells`, `paragraphs` and other tables; remove `tables`")
        if self.documents and self.kind != "folder":
            raise ValueError("only a folder has `documents`; remove it")
        if self.kind not in ("folder", "document") and not self.tables:
            raise ValueError("`tables` is missing or empty; add a table")
        if self.syntax and self.kind != "keyvalue":
            raise ValueError("only a keyvalue source has a `syntax`; remove it")
        if self.kind == "jsonl":
            self._check_log()
        for name, table in self.tables.items():
            if self.kind != "json" and (table.keyed or table.children):
                raise ValueError(f"only a json source has `keyed` and `children`; remove them from table {name}")
            if self.kind == "xml":
                table.xml_steps(name)
                for origin in table.origins:
                    xml_paths.parse_field(origin)
            elif self.kind in _OWN_FIELDS:
                self._check_own_fields(name, table)
        return self

    def _check_log(self) -> None:
        if len(self.tables) > 1 or not all(table.is_dated for table in self.tables.values()):
            raise ValueError("a jsonl log has exactly one table, and it needs `time` in every row")
        if any(table.effect for table in self.tables.values()):
            raise ValueError("only a snapshot's rows can be effects; remove `effect` from the jsonl log")

    def _check_own_fields(self, name: str, table: DeclaredTable) -> None:
        if table.origin:
            raise ValueError(f"a {self.kind} source has no parts for table {name} to be `from`; remove that")
        if self.kind == "keyvalue" and table.origin == "":
            return
        own_fields = _OWN_FIELDS[self.kind]
        known = (*own_fields, "section") if self.kind == "keyvalue" else own_fields
        if unknown := [origin for origin in table.origins if origin not in known]:
            remedy = 'give the table `from: ""` to read keys as fields' if "key" in own_fields else "add `from: text`"
            raise ValueError(f"a row of {name} has only {' and '.join(own_fields)}, not {unknown[0]}; {remedy}")

    @model_validator(mode="after")
    def _can_be_captured(self) -> Self:
        if self.command and self.device_path:
            raise ValueError("it has both `command` and `device_path`; keep one")
        if self.command and self.kind not in _PRINTABLE_KINDS:
            raise ValueError(f"a `command` can fill only {', '.join(_PRINTABLE_KINDS)}; use `device_path`")
        if not self.before and self.kind == "jsonl":
            raise ValueError("a log has no phases; remove `before`")
        if not self.before and self.kind == "folder":
            raise ValueError("nothing in a folder is new without `before`; remove that, and need only its `after`")
        return self

    @property
    def undated(self) -> bool:
        return self.kind in ("folder", "document") or not all(table.is_dated for table in self.tables.values())

    @property
    def has_documents(self) -> bool:
        return self.kind == "document" or bool(self.documents)

    def view_columns(self, table: DeclaredTable) -> list[str]:
        """The columns of a table's view besides its fields."""
        if self.kind == "jsonl":
            return list(LOG_VIEW_COLUMNS)
        # These would always be null, and `WHERE is_new` would quietly find nothing.
        untold = set() if self.before else {"change"}
        if not self.before and not table.is_dated:
            untold.add("is_new")
        return [column for column in SNAPSHOT_VIEW_COLUMNS if column not in untold]
