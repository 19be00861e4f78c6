"""Reads inline Python for the strings that it uses, and the commands, code and Apple Events that it starts."""

import ast
import re
import warnings

from afteraction.collectors.commands import inline
from afteraction.collectors.commands.locations import normalised_path
from afteraction.collectors.commands.packages import import_python
from afteraction.collectors.commands.python_values import Values
from afteraction.collectors.commands.state import Call, Scope, Streams
from afteraction.collectors.commands.unknowns import ANY_UNKNOWN, is_known
from afteraction.schemas import commands as record

_STARTER = re.compile(
    r"(?:os|posix|nt)\.(?:system|popen|startfile)|subprocess\.(?:run|call|check_call|check_output|Popen|get\w*output)"
    r"|pty\.spawn|pexpect\.(?:run|spawn)|asyncio\.create_subprocess_shell"
)
_EXEC = re.compile(r"os\.(?:exec[lv]p?e?|spawn[lv]p?e?|posix_spawnp?)|asyncio\.create_subprocess_exec")
_SCRIPT_RUNNER = re.compile(r"(?:applescript|osascript)\.(?:run|osascript|AppleScript)|.*\.initWithSource_\w*")
_APPLICATION = re.compile(r"appscript\.app(?:\.by_\w+)?|(?:PyXA|aem)\.Application|applescript\.tell\.app")
_EVENT_MODULES = frozenset({"appscript", "applescript", "osascript", "PyXA", "aem"})
_PRINTER = re.compile(
    r"p?print|pprint\.pprint|logging\.\w+|sys\.std(?:out|err)\.write|pyperclip\.copy|open\(\)\.write|.*\.write_text"
    r"|(?:pyautogui|keyboard)\.(?:write|typewrite|alert)|pynput\..*\.type"
)
# These look for their first argument in a text.
_SEARCHER = re.compile(
    r"re\.(?:search|match|fullmatch|findall|finditer|compile|split|subn?)|.*\.(?:r?find|count|(?:starts|ends)with)"
)
_CONNECTOR = re.compile(r".*\.(?:HTTPS?Connection(?:Pool)?|create_connection|gethostbyname)|socket\..*\.connect")
_LIBRARY_LOADER = re.compile(r"ctypes\.(?:CDLL|WinDLL|PyDLL|\w+\.LoadLibrary)")
_WINDOW_LIBRARY = re.compile(r"(?:user32|gdi32|shcore|dwmapi)(?:\.dll)?", re.IGNORECASE)
_STRING_OR_COMMENT = re.compile(r"""#[^\n]*|("{3}|'{3}|["'])(?:\\.|.)*?(?:\1|\Z)""", re.DOTALL)
_NEWER_SYNTAX = re.compile(
    r"""\b(?:type\s+\w+\s*[=\[]|(?:def|class)\s+\w+\s*\[|lazy\s+(?:import|from)|(?<!")(?i:r?tr?)")|[\[{(]\s*\*"""
)
_CODING_COMMENT = re.compile(r"^[ \t]*#.*coding[:=]", re.MULTILINE)
_F_STRING = re.compile(r"""\b(?i:r?fr?)("{3}|'{3}|["'])(.*?)(?:\1|$)""", re.MULTILINE)
_OPEN_FIELD = re.compile(r"\{[^{}]*$")
_RUNS_UNREAD_CODE = frozenset(
    {"code.interact", "breakpoint", "pdb.set_trace", "pickle.load", "pickle.loads", "marshal.load", "marshal.loads"}
    | {"sys.path.insert", "site.addsitedir", "importlib.machinery.SourceFileLoader", "zipimport.zipimporter"}
)
_COMMAND_KEYWORDS = ("args", "command", "cmd", "source", "name", "id", "host")


def read_python(call: Call, code: str) -> None:
    """Records what inline code does on the command that runs it."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(code)
    except SyntaxError as error:
        if _another_python_may_accept(call, code, error):
            call.unseen = call.unseen or record.SYNTAX_ERROR
        return
    except (ValueError, MemoryError):
        # The parser reports nesting beyond its own limit as MemoryError.
        call.unseen = call.unseen or record.SYNTAX_ERROR
        return
    _read_imports(call, tree)
    values = Values(call, tree, call.script_args)
    _collect_literals(call, tree, values)
    _Reader(call, values).read(tree)
    if call.code is None:
        call.code = ast.unparse(_Blanker().visit(tree))


def _another_python_may_accept(call: Call, code: str, error: SyntaxError) -> bool:
    """Code that Python rejects runs nothing, but the device's Python need not be the version that reads it here."""
    if "python2" in call.path.lower() or (error.msg.startswith("Missing parentheses") and "3" not in call.path):
        return True
    if error.msg.startswith(("too many", "multiple exception")) or _CODING_COMMENT.search(code):
        return True
    if _NEWER_SYNTAX.search(_STRING_OR_COMMENT.sub('""', code)):
        return True
    # Since 3.12 a field can hold the string's own quotes, which makes the string seem to end inside the field.
    has_open_field = any(_OPEN_FIELD.search(text) for _, text in _F_STRING.findall(code))
    return "}" in code and (has_open_field or error.msg.startswith("f-string"))


def _read_imports(call: Call, tree: ast.AST) -> None:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            for alias in node.names:
                import_python(call, alias.name)
        elif isinstance(node, ast.ImportFrom):
            import_python(call, "." * node.level + (node.module or ""))


class _Blanker(ast.NodeTransformer):
    def visit_Constant(self, node: ast.Constant) -> ast.Constant:
        if isinstance(node.value, str | bytes):
            return ast.Constant("")
        # Python refuses to print a number of over 4,300 digits.
        return ast.Constant(0) if isinstance(node.value, int) and node.value > 10**100 else node


def _collect_literals(call: Call, tree: ast.AST, values: Values) -> None:
    """Records each string at its largest: `"a" + "b"` gives `ab` alone."""
    stored = set(values.bound.values())
    idle = {_idle_part(node, values) for node in ast.walk(tree)}
    waiting: list[tuple[ast.AST, bool]] = [(tree, True)]
    while waiting:
        node, is_used = waiting.pop()
        is_used = is_used and node not in idle
        is_number = isinstance(node, ast.Constant) and not isinstance(node.value, str | bytes)
        is_reference = isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)
        is_new = node not in values.folded and not isinstance(node, ast.Name)
        if isinstance(node, ast.expr) and not is_number and (is_new or is_reference):
            is_part = node in values.folded
            text = values.text(node)
            if not is_part:
                # A name's value counts where the name is used.
                inline.add_literal(call, text, is_used=is_used and node not in stored)
        if isinstance(node, ast.Call):
            is_used = not _PRINTER.fullmatch(values.dotted_name(node.func))
        waiting += [(child, is_used) for child in reversed(list(ast.iter_child_nodes(node)))]


def _idle_part(node: ast.AST, values: Values) -> ast.expr | None:
    """The part of a node that does nothing: a string that stands alone as a comment, or what is searched for."""
    if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
        return node.value
    if isinstance(node, ast.Compare) and isinstance(node.ops[0], ast.In | ast.NotIn):
        return node.left
    if isinstance(node, ast.Call) and node.args and _SEARCHER.fullmatch(values.dotted_name(node.func)):
        return node.args[0]
    return None


class _Reader:
    def __init__(self, call: Call, values: Values) -> None:
        self._call = call
        self._values = values
        self._starred = [name[2:] for name in values.imported if name.startswith("* ")]
        self._has_bridge_site = False
        # The expressions on which `.activate()` is called at once, which only brings an application forward.
        self._activated: set[ast.expr] = set()

    def read(self, tree: ast.AST) -> None:
        calls = [node for node in ast.walk(tree) if isinstance(node, ast.Call)]
        for node in calls:
            if isinstance(node.func, ast.Attribute) and node.func.attr == "activate":
                self._activated.add(node.func.value)
        for node in sorted(calls, key=lambda node: (node.end_lineno, node.end_col_offset)):
            function = self._values.dotted_name(node.func).removeprefix("builtins.").removeprefix("__builtins__.")
            for name in (function, *(f"{module}.{function}" for module in self._starred)):
                if self._read_start(name, node) or self._read_code(name, node) or self._read_bridge(name, node):
                    break
        self._read_loose_references(tree, {node.func for node in calls})

    def _read_loose_references(self, tree: ast.AST, called: set[ast.expr]) -> None:
        """Doubts a function that is handed on as a value, as in `map(os.system, lines)`, and an unread bridge."""
        followed = called | set(self._values.bound.values())
        uses_bridge = False
        for node in ast.walk(tree):
            if isinstance(node, ast.Name | ast.Attribute) and isinstance(node.ctx, ast.Load):
                name = self._values.dotted_name(node)
                parts = set(name.split("."))
                uses_bridge |= bool(parts & (inline.SCRIPT_BRIDGES | inline.EVENT_BRIDGES | _EVENT_MODULES))
                if node not in followed and (name in ("exec", "eval") or _STARTER.fullmatch(name)):
                    self._call.unseen = self._call.unseen or record.COMPUTED
        if uses_bridge and not self._has_bridge_site:
            self._call.targets.append(None)

    def _subject(self, node: ast.Call) -> ast.expr:
        """A call's first argument, whether or not it is given by name."""
        named = [keyword.value for keyword in node.keywords if keyword.arg in _COMMAND_KEYWORDS]
        return [*node.args, *named, ast.Constant(ANY_UNKNOWN)][0]

    def _read_start(self, function: str, node: ast.Call) -> bool:
        call, values = self._call, self._values
        subject = self._subject(node)
        if _STARTER.fullmatch(function):
            inputs = [values.text(keyword.value) for keyword in node.keywords if keyword.arg in ("input", "stdin")]
            words = values.items(subject)
            if words is None or (len(words) == 1 and " " in words[0]):
                inline.start_line(call, words[0] if words else values.text(subject), *inputs[:1])
            else:
                inline.start_words(call, words, *inputs[:1])
        elif _EXEC.fullmatch(function):
            words = []
            for argument in node.args[function.startswith("os.spawn") :]:
                words += values.items(argument) or [values.text(argument)]
            # After the program's path, os.exec takes its argv[0].
            inline.start_words(call, words[:1] + words[1 + function.startswith("os.") :])
        elif function.endswith((".shell", ".shell2")) and function.startswith(("adbutils.", "ppadb.")):
            line = " ".join(values.items(subject) or [values.text(subject)])
            phone = Scope(parent=call.index, on_phone=True, depth=call.scope.depth + 1)
            call.walk.read("posix", line, phone, Streams())
        elif function == "os.chdir":
            call.cwd = normalised_path(values.text(subject), call.cwd, windows=call.scope.windows)
        elif _CONNECTOR.fullmatch(function):
            host = (values.items(subject) or [values.text(subject)])[0]
            if is_known(host):
                call.used_literals.append(f"tcp://{host}")
        else:
            return False
        return True

    def _read_code(self, function: str, node: ast.Call) -> bool:
        call = self._call
        if function in ("exec", "eval"):
            inline.run_code(call, "python", self._values.text(self._subject(node)))
        elif function in ("runpy.run_path", "runpy.run_module", "execfile") or function.endswith("_from_file_location"):
            call.run_script(self._values.text(node.args[-1]) if node.args else ANY_UNKNOWN)
        elif function in ("__import__", "importlib.import_module"):
            import_python(call, self._values.text(self._subject(node)))
        elif _LIBRARY_LOADER.fullmatch(function):
            library = self._values.text(self._subject(node))
            if not _WINDOW_LIBRARY.fullmatch(library):
                call.run_script(library)
        elif function in _RUNS_UNREAD_CODE or not is_known(function):
            call.unseen = call.unseen or record.COMPUTED
        else:
            return False
        return True

    def _read_bridge(self, function: str, node: ast.Call) -> bool:
        name = function.rpartition(".")[2]
        if _SCRIPT_RUNNER.fullmatch(function):
            source = self._values.text(self._subject(node))
            if source.endswith((".scpt", ".applescript")):
                self._call.run_script(source)
            else:
                inline.run_embedded_script(self._call, source)
        elif _APPLICATION.fullmatch(function) or inline.TARGET_METHODS.match(name):
            if node not in self._activated:
                inline.add_target(self._call, self._values.text(self._subject(node)))
        elif name.startswith("initWithContentsOfURL") and inline.SCRIPT_BRIDGES & set(function.split(".")):
            self._call.run_script(ANY_UNKNOWN)
        else:
            return False
        self._has_bridge_site = True
        return True
