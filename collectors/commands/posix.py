"""Follows POSIX shell code through its syntax tree, and records each simple command that it would run."""

import re
from dataclasses import dataclass, field, replace
from itertools import zip_longest
from typing import TYPE_CHECKING

from afteraction.collectors.commands.posix_heredocs import HereDocument, lifted
from afteraction.collectors.commands.posix_syntax import runs_on, syntax_tree, text_of
from afteraction.collectors.commands.posix_words import Expander
from afteraction.collectors.commands.state import Call, Scope, Streams, Walk
from afteraction.collectors.commands.unknowns import ANY_UNKNOWN
from afteraction.schemas import commands as record

if TYPE_CHECKING:
    from tree_sitter import Node

PLAIN_LINE = re.compile(
    r"[ \t]*(?!(?:if|then|else|elif|fi|for|while|until|do|done|case|esac|select|function|export|local|declare"
    r"|readonly|typeset|unset)\b)[\w./+-]++(?:[ \t][\w \t./:=,@%+~-]*+)?"
)
"""A line that is only words with blanks between."""

_REDIRECTS = ("file_redirect", "heredoc_redirect", "herestring_redirect")
_CONDITIONALS = ("if_statement", "case_statement")
_LOOPS = ("while_statement", "c_style_for_statement")
_NO_FILES = ("/dev/null", "/dev/stdout", "/dev/stderr", "/dev/stdin", "/dev/tty")
_MOST_ROUNDS = 32
_EMPTY = "_LIFTED_EMPTY"
_DOCUMENT_END = "END_OF_THE_LIFTED_DOCUMENT"


def read_posix(walk: Walk, code: str, scope: Scope, streams: Streams) -> str:
    """Records the commands in shell code, and returns what they print."""
    if PLAIN_LINE.fullmatch(code):
        return walk.run(code.split(), scope, streams)
    code, documents = lifted(code)
    root = syntax_tree(code)
    printed = _Shell(walk, scope, documents).run(root, streams)
    if root.has_error:
        walk.add_unseen(record.SYNTAX_ERROR, scope)
    return printed


@dataclass
class _Shell:
    walk: Walk
    scope: Scope
    documents: dict[str, HereDocument]
    functions: "dict[str, Node]" = field(default_factory=dict)
    called: set[str] = field(default_factory=set)
    perhaps_undefined: set[str] = field(default_factory=set)

    @property
    def _words(self) -> Expander:
        return Expander(self.walk, self.scope, self._substitute)

    def run(self, node: "Node", streams: Streams, redirects: "tuple[Node, ...]" = ()) -> str:
        """Reads one statement, and returns what it prints."""
        self.walk.spend()
        kind = node.type
        if kind == "redirected_statement":
            return self._redirected(node, streams, redirects)
        if kind == "command":
            return self._command(node, streams, redirects)
        if kind == "pipeline":
            return self._pipeline(node, streams, redirects)
        if kind == "list":
            return self._list(node, streams, redirects)
        if kind in _REDIRECTS:
            return self.walk.run([":"], self.scope, self._streams(streams, (node,))[0]) + ANY_UNKNOWN
        return self._compound(node, self._streams(streams, redirects)[0])

    def _compound(self, node: "Node", streams: Streams) -> str:
        kind = node.type
        if kind == "variable_assignment":
            self._assign(node, self.scope)
        elif kind == "unset_command":
            for name in node.named_children:
                self.scope.assign(text_of(name), "")
        elif kind == "function_definition":
            function = text_of(node.child_by_field_name("name"))
            self.functions[function] = node
            if self.scope.is_conditional:
                self.perhaps_undefined.add(function)
        elif kind == "test_command":
            self.walk.run(["test", *self._words.fields(_test_operands(node))], self.scope, streams)
        elif kind in ("subshell", "command_substitution", "process_substitution"):
            return self._subshell()._each(node, streams)
        elif kind == "for_statement":
            return self._for(node, streams)
        elif kind in _CONDITIONALS or kind in _LOOPS:
            return self._perhaps(node, streams)
        elif kind == "program":
            return self._each(node, streams) + self._uncalled_functions()
        else:
            return self._each(node, streams)
        return ""

    def _each(self, node: "Node", streams: Streams) -> str:
        printed = []
        children = node.children
        for child, following in zip_longest(children, children[1:]):
            if child.is_named:
                is_in_background = following is not None and following.type == "&"
                printed.append((self._subshell() if is_in_background else self).run(child, streams))
        return self.walk.spend("".join(printed))

    def _subshell(self) -> "_Shell":
        return replace(self, scope=self.scope.copy(), functions=dict(self.functions))

    def _substitute(self, node: "Node") -> str:
        return self._subshell()._each(node, Streams())

    def _list(self, node: "Node", streams: Streams, redirects: "tuple[Node, ...]") -> str:
        # A chain nests to the left, as deep as it is long.
        later: list[Node] = []
        goes_on = _is_start_of_a_chain(node)
        has_fallback = False
        while node.type == "list" and node.named_children:
            has_fallback = has_fallback or any(child.type == "||" for child in node.children)
            node, *rest = node.named_children
            later += reversed(rest)
        first_unsure = len(self.walk.calls)
        printed = self.run(node, streams)
        if not any(child.type == "list" for child in node.children):
            first_unsure = len(self.walk.calls)
        elif has_fallback:
            self.walk.written.forget_from(first_unsure)
        was_conditional = self.scope.is_conditional
        self.scope.is_conditional = True
        before = dict(self.scope.variables)
        self.walk.written.open_branches += has_fallback
        while later:
            statement = later.pop()
            printed += self.run(statement, streams, () if later else redirects)
        self.walk.written.open_branches -= has_fallback
        if not goes_on:
            self.walk.written.forget_from(first_unsure)
        self.scope.is_conditional = was_conditional
        # A chain of `&&` is written to be run to its end.
        if has_fallback or text_of(node) == "false":
            self.scope.doubt_new(before)
        return printed

    def _pipeline(self, node: "Node", streams: Streams, redirects: "tuple[Node, ...]") -> str:
        printed = ""
        stages = [stage for stage in node.named_children if stage.type != "comment"]
        for stage in stages:
            printed = self._subshell().run(stage, streams, redirects if stage is stages[-1] else ())
            streams = Streams(stdin=printed, is_piped=True, redirects=streams.redirects)
        return printed

    def _perhaps(self, node: "Node", streams: Streams) -> str:
        """Reads every branch of a statement. A loop that changes a variable is read again with it unknown."""
        was_conditional = self.scope.is_conditional
        self.scope.is_conditional = True
        before = dict(self.scope.variables)
        self.walk.written.open_branches += 1
        printed = self._each(node, streams)
        if node.type in _LOOPS and any(self.scope.variables[name] != value for name, value in before.items()):
            printed += self._each(node, streams)
        self.walk.written.open_branches -= 1
        self.scope.is_conditional = was_conditional
        self.scope.doubt_new(before)
        return self.walk.unknowns.add(text_of(node), self.walk.unknowns.feeders(printed))

    def _for(self, node: "Node", streams: Streams) -> str:
        values = self._words.fields(node.children_by_field_name("value"))
        if not values or len(values) > _MOST_ROUNDS:
            values = [self.walk.unknowns.add("", self.walk.unknowns.feeders("".join(values)))]
        printed = ""
        for value in values:
            self.scope.variables[text_of(node.child_by_field_name("variable"))] = value
            for body in node.children_by_field_name("body"):
                printed += self.run(body, streams)
        return printed

    def _assign(self, node: "Node", scope: Scope) -> None:
        name = text_of(node.child_by_field_name("name"))
        value = "".join(self._words.value(part) for part in node.children_by_field_name("value"))
        if "[" in name:
            name, value = name.partition("[")[0], ANY_UNKNOWN
        elif any(child.type == "+=" for child in node.children):
            value = scope.variables.get(name, ANY_UNKNOWN) + value
        scope.assign(name, self.walk.spend(value))

    def _redirected(self, node: "Node", streams: Streams, outer: "tuple[Node, ...]") -> str:
        """Reads a statement with redirections. The grammar hangs those of a chain's last command on the whole."""
        redirects = tuple(child for child in node.named_children if child.type in _REDIRECTS)
        body = node.child_by_field_name("body")
        if body is None:
            return self.walk.run([":"], self.scope, self._streams(streams, redirects + outer)[0])
        printed = self.run(body, streams, redirects + outer)
        # Whatever follows `<<END` on its line is inside the here-document's node.
        for redirect in redirects:
            for child in redirect.named_children:
                if child.type == "pipeline" and text_of(child).startswith("|"):
                    printed = self.run(child, Streams(stdin=printed, is_piped=True))
            for child in redirect.children_by_field_name("right"):
                printed += self.run(child, streams)
        return printed

    def _streams(self, streams: Streams, redirects: "tuple[Node, ...]") -> tuple[Streams, list[str]]:
        """The streams after these redirections, and the arguments that the grammar counts as part of them."""
        arguments: list[str] = []
        for node in redirects:
            if node.type == "file_redirect":
                target, *rest = self._words.fields(node.children_by_field_name("destination")) or ["/dev/null"]
                arguments += rest
                operator = next((child.type for child in node.children if not child.is_named), "")
                if target in self.documents:
                    streams = Streams(stdin=self._document_text(self.documents[target]), redirects=streams.redirects)
                    continue
                if target in _NO_FILES or (operator.endswith("&") and (target.isdecimal() or target == "-")):
                    continue
                streams = streams.redirected(target, is_input=operator == "<")
            else:
                streams, rest = self._streams(streams, tuple(node.children_by_field_name("redirect")))
                arguments += self._words.fields(node.children_by_field_name("argument")) + rest
                streams = Streams(stdin=self._here_text(node), redirects=streams.redirects)
        return streams, arguments

    def _document_text(self, document: HereDocument) -> str:
        if document.is_literal or not re.search(r"[$`\\]", document.body):
            return document.body
        # The grammar skips whatever follows the blanks at the start of a line, so an empty variable goes before them.
        self.scope.variables[_EMPTY] = ""
        body = re.sub(r"(?m)^(?=\n|[^\S\n]++[$\\\n])", f"${{{_EMPTY}}}", document.body)
        root = syntax_tree(f"cat <<{_DOCUMENT_END}\n{body}{_DOCUMENT_END}")
        redirects = root.children[0].children_by_field_name("redirect")
        if root.has_error or len(root.children) != 1 or not redirects:
            self.walk.add_unseen(record.SYNTAX_ERROR, self.scope)
        return self._here_text(redirects[0]) if redirects else ANY_UNKNOWN

    def _here_text(self, node: "Node") -> str:
        if node.type == "herestring_redirect":
            return "".join(self._words.value(child) for child in node.named_children[-1:]) + "\n"
        parts = {child.type: child for child in node.named_children}
        if "heredoc_body" not in parts:
            return ""
        if re.search(r"""['"\\]""", text_of(parts.get("heredoc_start"))):
            return text_of(parts["heredoc_body"])
        text = self._words.interpolated(parts["heredoc_body"])
        # The grammar does not look for backticks in a here-document.
        for code in re.findall(r"`([^`]+)`", text):
            text = text.replace(f"`{code}`", self.walk.read("posix", code, self.scope.copy(), Streams()), 1)
        return text

    def _command(self, node: "Node", streams: Streams, redirects: "tuple[Node, ...]") -> str:
        scope = self.scope
        if runs_on(node):
            self.walk.add_unseen(record.SYNTAX_ERROR, scope)
        word_nodes = []
        environment = []
        for child in node.children:
            if child.type in _REDIRECTS:
                redirects = (child, *redirects)
            elif child.type == "variable_assignment":
                scope = scope.copy()
                self._assign(child, scope)
                environment.append(scope.variables.get(text_of(child.child_by_field_name("name")), ""))
            elif child.type in ("subshell", "ERROR"):
                self.run(child, streams)
            else:
                word_nodes.append(child)
        words = self._words.fields(word_nodes)
        streams, more_words = self._streams(streams, redirects)
        words += more_words
        if not words:
            return ""
        if words[0] in self.functions:
            printed = self._call(words, streams)
            if words[0] not in self.perhaps_undefined:
                return printed
        # Shells differ on when an alias takes effect, so both readings count.
        if alias := scope.variables.get(f"alias {words[0]}", "").split():
            self.walk.run(alias + words[1:], scope, streams)
        index = len(self.walk.calls)
        printed = self.walk.run(words, scope, streams)
        self.walk.calls[index].used_literals += environment
        self._note_written(self.walk.calls[index], redirects)
        return printed

    def _note_written(self, call: Call, redirects: "tuple[Node, ...]") -> None:
        """Remembers a file that gets all that a command prints, and nothing else."""
        files = call.streams.redirects
        operators = [found[0] for node in redirects if (found := re.match(r"[\d&]*>[>&]?", text_of(node)))]
        if call.program == "tee":
            if len(call.args) == 1 and not files:
                self.walk.written.note(call, call.args[0], appends=False)
        elif call.program in ("echo", "printf", "cat", "base64") and len(files) == 1 and operators in ([">"], [">>"]):
            self.walk.written.note(call, files[0], appends=operators == [">>"])

    def _call(self, words: list[str], streams: Streams) -> str:
        definition = self.functions[words[0]]
        self.called.add(words[0])
        outer_positional = self.scope.positional
        self.scope.positional = words
        printed = ""
        for body in definition.children_by_field_name("body"):
            printed += self.run(body, streams, tuple(definition.children_by_field_name("redirect")))
        self.scope.positional = outer_positional
        return printed

    def _uncalled_functions(self) -> str:
        """Reads the functions that `eval`, `trap` or a child shell may have called out of this reader's sight."""
        printed = ""
        for name in sorted(self.functions.keys() - self.called):
            callers = [call for call in self.walk.calls if call.path == name]
            for call in callers:
                printed += self._call([name, *call.args], Streams())
        return printed


def _is_start_of_a_chain(chain: "Node") -> bool:
    """The grammar wraps the part of a chain that ends in a redirection in a statement of its own."""
    statement = chain.parent
    if statement is None or statement.type != "redirected_statement":
        return False
    return statement.parent is not None and statement.parent.type == "list"


def _test_operands(node: "Node") -> "list[Node]":
    operands = []
    for child in node.named_children:
        if child.type.endswith("_expression") or child.type in ("redirected_statement", "command"):
            operands += _test_operands(child)
        else:
            operands.append(child)
    return operands
