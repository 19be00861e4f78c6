"""Tells an installed library from a module that may be the agent's own."""

import re
import sys

from afteraction.collectors.commands.state import Call
from afteraction.schemas import commands as record

_WELL_KNOWN = frozenset(
    # Input and screens.
    {"pyautogui", "pydirectinput", "pynput", "keyboard", "mouse", "pyperclip", "pygetwindow", "pyscreeze", "mss"}
    | {"pywinauto", "uiautomation", "comtypes", "pythoncom", "pywintypes", "Xlib", "pyatspi", "gi", "psutil"}
    | {"win32api", "win32clipboard", "win32com", "win32con", "win32gui", "win32process"}
    # Apple's frameworks.
    | {"objc", "AppKit", "ApplicationServices", "Cocoa", "CoreFoundation", "Foundation", "Quartz", "Vision", "PDFKit"}
    | {"OSAKit", "ScriptingBridge", "appscript", "applescript", "osascript", "PyXA", "aem"}
    # Numbers, pictures and documents.
    | {"numpy", "pandas", "polars", "scipy", "sympy", "sklearn", "matplotlib", "PIL", "pillow_heif", "cv2", "skimage"}
    | {"imageio", "pytesseract", "easyocr", "pypdf", "PyPDF2", "pypdfium2", "pdfplumber", "pdfminer", "pdf2image"}
    | {"fitz", "pymupdf", "pikepdf", "reportlab", "openpyxl", "xlrd", "xlsxwriter", "docx", "pptx", "odf"}
    # Text, dates and the web.
    | {"bs4", "lxml", "yaml", "toml", "regex", "chardet", "jinja2", "tabulate", "rich", "tqdm", "phonenumbers"}
    | {"dateutil", "pytz", "tzlocal", "requests", "httpx", "urllib3", "aiohttp", "certifi", "pip", "setuptools"}
)
_POWERSHELL_MODULE = re.compile(
    r"Microsoft\.PowerShell\.\w+|PSReadLine|PowerShellGet|PackageManagement|ScheduledTasks|CimCmdlets|BitsTransfer"
    r"|Net(?:Adapter|TCPIP|Security)|DnsClient|Appx|Storage|Defender|International|StartLayout|Dism",
    re.IGNORECASE,
)


def import_python(call: Call, module: str) -> None:
    """Records an import. A relative one has no package, and is of the agent's own files."""
    package = module.partition(".")[0]
    _add(call, package, is_installed=package in sys.stdlib_module_names or package in _WELL_KNOWN)


def import_powershell(call: Call, module: str) -> None:
    """Records an `Import-Module` by name."""
    _add(call, module, is_installed=_POWERSHELL_MODULE.fullmatch(module) is not None)


def _add(call: Call, name: str, *, is_installed: bool) -> None:
    call.imports.append(name)
    if not is_installed:
        call.unseen = call.unseen or record.IMPORT
