"""The desktop for CalcStocktake: LibreOffice Calc, with a sheet in OpenDocument's flat XML."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, ClassVar

from afteraction.simulator.desktop.base import Desktop

BOOK = "Documents/stock.fods"
STOCK = {"Bolts": 310, "Hinges": 46, "Washers": 875}
CONTROL_PORT = 2002
OFFICE = "soffice --nologo --norestore"
_EMPTY_CELLS = (500, 400, 520, 420)
_WHITE = 255
_BOOK = """<?xml version="1.0" encoding="UTF-8"?>
<office:document xmlns:office="urn:oasis:names:tc:opendocument:xmlns:office:1.0"
 xmlns:table="urn:oasis:names:tc:opendocument:xmlns:table:1.0"
 xmlns:text="urn:oasis:names:tc:opendocument:xmlns:text:1.0"
 office:version="1.3" office:mimetype="application/vnd.oasis.opendocument.spreadsheet">
<office:body><office:spreadsheet><table:table table:name="Stock">
{rows}</table:table></office:spreadsheet></office:body></office:document>
"""
_ROW = """<table:table-row>
<table:table-cell office:value-type="string"><text:p>{name}</text:p></table:table-cell>
<table:table-cell office:value-type="float" office:value="{count}"><text:p>{count}</text:p></table:table-cell>
</table:table-row>
"""
# No tip of the day and no bar about a new version, which would move the cells. The window fills the screen.
_SETTINGS = """<?xml version="1.0" encoding="UTF-8"?>
<oor:items xmlns:oor="http://openoffice.org/2001/registry">
<item oor:path="/org.openoffice.Office.Common/Misc">
 <prop oor:name="ShowTipOfTheDay"><value>false</value></prop><prop oor:name="FirstRun"><value>false</value></prop>
</item>
<item oor:path="/org.openoffice.Setup/Product"><prop oor:name="ooSetupLastVersion"><value>99.9</value></prop></item>
<item oor:path="/org.openoffice.Setup/Office/Factories/Factory['com.sun.star.sheet.SpreadsheetDocument']">
 <prop oor:name="ooSetupFactoryWindowAttributes"><value>0,20,1024,740;1;0,0,0,0;</value></prop>
</item>
</oor:items>
"""


class CalcDesktop(Desktop):
    """The last row has the new count, so that a mouse alone can copy it. UNO's port is open, as harnesses have it."""

    task = "CalcStocktake"
    packages: ClassVar[Mapping[str, str]] = {
        "file": "/usr/bin/file",
        "libreoffice-calc": "/usr/lib/libreoffice/program/scalc",
        "python3-uno": "/usr/lib/python3/dist-packages/uno.py",
    }
    app_environment: ClassVar[Mapping[str, str]] = {"SAL_USE_VCLPLUGIN": "gen", "DBUS_SESSION_BUS_ADDRESS": "disabled:"}

    @property
    def params(self) -> dict[str, Any]:
        return {"item": list(STOCK)[self.seed % len(STOCK)], "count": 1200 + 17 * self.seed}

    @property
    def session(self) -> Sequence[str]:
        return [*OFFICE.split(), f"--accept=socket,host=localhost,port={CONTROL_PORT};urp;", BOOK]

    def prepare(self) -> None:
        counts = STOCK | {"Counted today": self.params["count"]}
        rows = "".join(_ROW.format(name=name, count=count) for name, count in counts.items())
        self.write(BOOK, _BOOK.format(rows=rows))
        self.write(".config/libreoffice/4/user/registrymodifications.xcu", _SETTINGS)

    def is_ready(self) -> bool:
        # The window has its title well before it has its cells.
        return self.title().startswith("stock.fods") and self._has_cells()

    def is_done(self) -> bool:
        with suppress(FileNotFoundError):
            return (self.home / BOOK).read_text().count(f'office:value="{self.params["count"]}"') == 2
        return False

    def _has_cells(self) -> bool:
        return _WHITE in self.screen().crop(_EMPTY_CELLS).convert("L").tobytes()
