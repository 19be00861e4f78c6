"""Where an OpenDocument drawing stands, given as Office gives it: by its box before any turn."""

import math
import re

from afteraction.collectors.documents.content import Traits
from afteraction.collectors.documents.odf_styles import millimetres

_ROTATE = re.compile(r"rotate ?\(([^)]*)\)")
_TRANSLATE = re.compile(r"translate ?\(([^ ,)]*)[ ,]+([^)]*)\)")


def box_of(written: dict[str, str]) -> Traits:
    """The `x`, `y`, `width` and `height` that a drawing's attributes give, in millimetres."""
    if "x1" in written:
        x1, y1, x2, y2 = (millimetres(written.get(name)) or 0 for name in ("x1", "y1", "x2", "y2"))
        return _box(min(x1, x2), min(y1, y2), abs(x2 - x1), abs(y2 - y1))
    box = {side: millimetres(written.get(side)) for side in ("x", "y", "width", "height")}
    moved = _TRANSLATE.search(written.get("transform", ""))
    if moved is None:
        return box
    # A turned shape is turned about its top left corner, and then moved. Office turns it about its middle.
    turned = _ROTATE.search(written["transform"])
    angle = float(turned[1]) if turned else 0
    corner_x, corner_y = millimetres(moved[1]) or 0, millimetres(moved[2]) or 0
    width, height = box["width"] or 0, box["height"] or 0
    middle_x = corner_x + (width * math.cos(angle) + height * math.sin(angle)) / 2
    middle_y = corner_y + (height * math.cos(angle) - width * math.sin(angle)) / 2
    return _box(middle_x - width / 2, middle_y - height / 2, width, height)


def _box(x: float, y: float, width: float, height: float) -> Traits:
    return {"x": round(x, 1), "y": round(y, 1), "width": round(width, 1), "height": round(height, 1)}
