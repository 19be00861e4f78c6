"""Reads the Python that an agent sent as an action, without running it."""

import ast
import warnings

_MODULES = frozenset({"pyautogui", "pyperclip", "time", "math", "random"})
_ATTRIBUTES = frozenset(
    {"click", "leftClick", "rightClick", "middleClick", "doubleClick", "tripleClick", "mouseDown", "mouseUp"}
    | {"move", "moveTo", "moveRel", "drag", "dragTo", "dragRel", "scroll", "hscroll", "vscroll"}
    | {"write", "typewrite", "press", "hotkey", "shortcut", "hold", "keyDown", "keyUp", "copy", "paste"}
    | {"sleep", "time", "position", "size", "x", "y", "width", "height", "PAUSE", "FAILSAFE"}
    | {"linear", "easeInQuad", "easeOutQuad", "easeInOutQuad", "easeInBounce", "easeInElastic"}
    | {"sin", "cos", "pi", "sqrt", "uniform", "randint", "choice"}
    | {"append", "format", "items", "join", "lower", "replace", "split", "splitlines", "strip", "upper"}
)
# The built-in functions that reach files or other code.
_WAYS_OUT = frozenset(
    {"open", "exec", "eval", "compile", "getattr", "setattr", "globals", "locals", "vars", "breakpoint", "help"}
)


def beyond_input(code: str) -> str | None:
    """Says what else the code does than move, click, type and wait: '' if nothing, and None if it is not Python."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(code.strip())
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
    for node in ast.walk(tree):
        if found := _beyond_input(node):
            return found
    return ""


def _beyond_input(node: ast.AST) -> str | None:
    if isinstance(node, ast.Import):
        for alias in node.names:
            if alias.name not in _MODULES:
                return f"imports {alias.name}"
    if isinstance(node, ast.ImportFrom):
        for alias in node.names:
            if node.module not in _MODULES or alias.name not in _ATTRIBUTES:
                return f"imports {node.module}.{alias.name}"
    if isinstance(node, ast.Attribute) and node.attr not in _ATTRIBUTES:
        return f"uses .{node.attr}"
    if isinstance(node, ast.Name) and (node.id in _WAYS_OUT or node.id.startswith("__")):
        return f"uses {node.id}"
    return None
