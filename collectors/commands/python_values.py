"""Works out the strings and paths that inline Python builds from literals and from names that are bound once."""

import ast
import re
from collections import Counter

from afteraction.collectors.commands.escapes import encodable, from_base64
from afteraction.collectors.commands.inline import joined_path
from afteraction.collectors.commands.state import Call
from afteraction.collectors.commands.unknowns import ANY_UNKNOWN, is_known

_SAME_VALUE = frozenset(
    {"str", "expanduser", "expandvars", "abspath", "realpath", "normpath", "fspath", "dedent", "compile", "quote"}
)
_SAME_VALUE_METHODS = frozenset({"expanduser", "resolve", "absolute", "as_posix", "encode", "decode", "strip"})
_PATH_BUILDERS = frozenset({"Path", "PurePath", "PosixPath", "WindowsPath"})
_FIELD = re.compile(r"\{(\w*)[^{}]*\}")


class Values:
    """The values of one script's expressions. `folded` gathers the nodes whose values went into larger ones."""

    def __init__(self, call: Call, tree: ast.AST, argv: list[str]) -> None:
        self._call = call
        self._argv = argv
        self.folded: set[ast.AST] = set()
        self.imported: dict[str, str] = {}
        self.bound: dict[str, ast.expr] = {}
        self._following: set[str] = set()
        stores: Counter[str] = Counter()
        for node in ast.walk(tree):
            self._note_binding(node)
            if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
                stores[node.id] += 1
            elif isinstance(node, ast.arg):
                stores[node.arg] += 1
        self.bound = {name: value for name, value in self.bound.items() if stores[name] == 1}

    def _note_binding(self, node: ast.AST) -> None:
        if isinstance(node, ast.Import):
            for alias in node.names:
                self.imported[alias.asname or alias.name] = alias.name
        elif isinstance(node, ast.ImportFrom):
            for alias in node.names:
                name = f"* {node.module}" if alias.name == "*" else alias.asname or alias.name
                self.imported[name] = f"{node.module}.{alias.name}"
        elif isinstance(node, ast.Assign):
            for target in node.targets:
                self._bind(target, node.value)
        elif isinstance(node, ast.AnnAssign | ast.NamedExpr) and node.value:
            self._bind(node.target, node.value)

    def _bind(self, target: ast.expr, value: ast.expr) -> None:
        if isinstance(target, ast.Name):
            self.bound[target.id] = value
        elif isinstance(target, ast.Tuple) and isinstance(value, ast.Tuple):
            for inner_target, inner_value in zip(target.elts, value.elts, strict=False):
                self._bind(inner_target, inner_value)

    def dotted_name(self, node: ast.expr) -> str:
        """What a function or module is really called, through imports, aliases, `getattr` and `__import__`."""
        self._call.walk.spend()
        if isinstance(node, ast.Attribute):
            return f"{self.dotted_name(node.value)}.{node.attr}"
        if isinstance(node, ast.Name):
            alias = self.bound.get(node.id)
            if alias is not None and not (isinstance(alias, ast.Name) and alias.id == node.id):
                return self.dotted_name(alias)
            return self.imported.get(node.id, node.id)
        if isinstance(node, ast.Call):
            function = self.dotted_name(node.func)
            if function in ("__import__", "importlib.import_module") and node.args:
                return self.text(node.args[0])
            if function == "getattr" and len(node.args) > 1:
                return f"{self.dotted_name(node.args[0])}.{self.text(node.args[1])}"
            return f"{function}()"
        return "?"

    def items(self, node: ast.expr) -> list[str] | None:
        """The strings in a list, or None if the expression is not known to be one."""
        self._call.walk.spend()
        if isinstance(node, ast.List | ast.Tuple):
            return [self.text(item) for item in node.elts]
        if isinstance(node, ast.Name) and node.id in self.bound:
            return self.items(self.bound[node.id])
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add):
            left = self.items(node.left)
            return None if left is None else left + (self.items(node.right) or [ANY_UNKNOWN])
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.func.attr == "split":
            if self.dotted_name(node.func) == "shlex.split" and node.args:
                return ["sh", "-c", self.text(node.args[0])]
            separator = self.text(node.args[0]) if node.args else None
            return self.text(node.func.value).split(separator or None)
        return None

    def text(self, node: ast.expr) -> str:
        """The string or path that an expression gives. What cannot be worked out is marked unknown."""
        value = self._call.walk.spend(self._text(node))
        if value != ANY_UNKNOWN:
            self.folded.add(node)
        return value

    def _text(self, node: ast.expr) -> str:
        if isinstance(node, ast.Constant):
            value = node.value
            return value.decode(errors="replace") if isinstance(value, bytes) else _constant_text(value)
        if isinstance(node, ast.Name) and node.id in self.bound and node.id not in self._following:
            self._following.add(node.id)
            text = self.text(self.bound[node.id])
            self._following.discard(node.id)
            return text
        if isinstance(node, ast.JoinedStr):
            return "".join(self.text(part) for part in node.values)
        if isinstance(node, ast.FormattedValue | ast.NamedExpr):
            return self.text(node.value)
        if isinstance(node, ast.BinOp):
            return self._operation(node)
        if isinstance(node, ast.Subscript):
            return self._subscript(node)
        if isinstance(node, ast.Call):
            return self._result(node)
        return ANY_UNKNOWN

    def _operation(self, node: ast.BinOp) -> str:
        if isinstance(node.op, ast.Add):
            return self.text(node.left) + self.text(node.right)
        if isinstance(node.op, ast.Div):
            return joined_path([self.text(node.left), self.text(node.right)])
        if isinstance(node.op, ast.Mod):
            values = iter(self.items(node.right) or [self.text(node.right)])
            return re.sub(r"%[\w.()]{0,20}?[sdrf]", lambda _: next(values, ANY_UNKNOWN), self.text(node.left))
        return ANY_UNKNOWN

    def _subscript(self, node: ast.Subscript) -> str:
        container = self.dotted_name(node.value)
        index = node.slice
        if container == "os.environ":
            return self._environment(self.text(index))
        if container == "sys.argv" and isinstance(index, ast.Constant) and isinstance(index.value, int):
            return self._argv[index.value] if index.value < len(self._argv) else ANY_UNKNOWN
        if isinstance(index, ast.Slice) and ast.unparse(index) == "::-1":
            return self.text(node.value)[::-1]
        return ANY_UNKNOWN

    def _environment(self, name: str) -> str:
        return "~" if name in ("HOME", "USERPROFILE") else self._call.scope.variables.get(name, ANY_UNKNOWN)

    def _result(self, node: ast.Call) -> str:
        function = self.dotted_name(node.func)
        name = function.rpartition(".")[2]
        if function.endswith(("Path.home", "NSHomeDirectory")):
            return "~"
        if name in _PATH_BUILDERS or function.endswith("path.join"):
            return joined_path([self.text(argument) for argument in node.args]) or "."
        if node.args and function in ("os.getenv", "os.environ.get"):
            return self._environment(self.text(node.args[0]))
        if node.args and name in _SAME_VALUE:
            return self.text(node.args[0])
        if node.args and name == "b64decode":
            encoded = self.text(node.args[0])
            return (from_base64(encoded) if is_known(encoded) else None) or ANY_UNKNOWN
        if isinstance(node.func, ast.Attribute):
            return self._method_result(node, node.func)
        return ANY_UNKNOWN

    def _method_result(self, node: ast.Call, method: ast.Attribute) -> str:
        if method.attr in _SAME_VALUE_METHODS:
            return self.text(method.value)
        if method.attr in ("joinpath", "glob"):
            return joined_path([self.text(part) for part in (method.value, *node.args)])
        if method.attr == "join" and node.args and (items := self.items(node.args[0])) is not None:
            separator = self.text(method.value)
            self._call.walk.afford(len(separator) * len(items))
            return separator.join(items)
        if method.attr == "format":
            in_order = [self.text(argument) for argument in node.args]
            named = {str(index): value for index, value in enumerate(in_order)}
            named |= {keyword.arg or "": self.text(keyword.value) for keyword in node.keywords}
            rest = iter(in_order)

            def fill(field: re.Match[str]) -> str:
                value = named.get(field[1], ANY_UNKNOWN) if field[1] else next(rest, ANY_UNKNOWN)
                return self._call.walk.spend(value)

            return _FIELD.sub(fill, self.text(method.value))
        return ANY_UNKNOWN


def _constant_text(value: object) -> str:
    if isinstance(value, str):
        return encodable(value)
    return str(value) if isinstance(value, int) and abs(value) < 10**18 else ANY_UNKNOWN
