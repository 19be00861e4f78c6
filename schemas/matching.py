"""The check `matches`, which compares a document with a reference file, or with itself as it was before."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from afteraction.schemas.cell_ranges import cell_range
from afteraction.schemas.declarations import Identifier
from afteraction.schemas.validation import ONE_OR_MORE, Model, suggestion

FONT_TRAITS = ("bold", "italic", "underline", "strike", "font", "size", "color", "fill", "link", "hidden", "script")
CELL_TRAITS = ("number_format", "align", "valign", "wrap", "borders", "merged")
PARAGRAPH_TRAITS = ("style", "align", "line_spacing", "list_level", "page_break", "blank_before")
_STYLES = frozenset((*FONT_TRAITS, *CELL_TRAITS, *PARAGRAPH_TRAITS))
_STRUCTURE = frozenset({"sheets", "slides", "shapes", "unread_parts"})
# `everything` leaves out computed values, which follow from the rest and change when their inputs do.
_GROUPS = {"styles": _STYLES, "everything": {"formulas", *_STYLES, *_STRUCTURE}}
_ASPECTS = frozenset({"values", "formulas", *_STYLES, *_STRUCTURE, *_GROUPS})

Names = Annotated[tuple[str, ...], ONE_OR_MORE]


class Match(Model):
    source: Identifier
    # A param of type `file`. Without one, the document is compared with its own `before`.
    reference: Identifier | None = None
    by: Annotated[Names, Field(min_length=1)] = ("values",)
    # In a folder, a pattern for the documents that are meant.
    path: str = "*"
    sheet: str | None = None
    ranges: Names = Field(default=(), alias="range")
    excepted: Names = Field(default=(), alias="except")
    slide: Annotated[int, Field(ge=1)] | None = None
    tolerance: Annotated[float, Field(ge=0)] = 0
    any_row_order: bool = False
    credit: Literal["all", "share"] = "all"

    @field_validator("by")
    @classmethod
    def _known_aspects(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        for name in names:
            if name not in _ASPECTS:
                raise ValueError(f"documents cannot be compared by {name!r}; {suggestion(name, _ASPECTS)}")
        return names

    @field_validator("ranges", "excepted", mode="before")
    @classmethod
    def _well_formed(cls, written: Any) -> Any:
        for cells in written if isinstance(written, list | tuple) else [written]:
            if not isinstance(cells, str):
                raise ValueError('YAML reads a range of rows as a number; put it in quotes, as in "2:9"')
            cell_range(cells)
        return written

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.credit == "share" and not self.reference:
            raise ValueError("a share is of the changes that a reference calls for; add `reference`")
        if self.slide and (self.is_of_cells or self.excepted or self.any_row_order):
            raise ValueError("`slide` is for presentations, and sheets, ranges and rows for workbooks; keep one")
        return self

    @property
    def is_of_cells(self) -> bool:
        return bool(self.sheet or self.ranges)

    @property
    def aspects(self) -> frozenset[str]:
        """What is compared, with the groups spelt out."""
        return frozenset().union(*(_GROUPS.get(name, {name}) for name in self.by))
