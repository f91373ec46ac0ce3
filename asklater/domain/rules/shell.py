"""Reading a shell line: each command that it runs, where, and each file that it redirects.

tree-sitter misreads some of bash, so only what is listed here counts as understood.
"""

import posixpath
import re
from dataclasses import dataclass, field, replace
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from asklater.domain.rules.arguments import ANYWHERE

if TYPE_CHECKING:
    from tree_sitter import Language, Node

LONGEST_LINE, MOST_TOKENS = 20_000, 1000
_DEEPEST, _MOST_FOLDERS = 120, 8

_SEQUENCES = {"program", "list", "pipeline", "subshell", "compound_statement"}
_SEPARATORS = {";", "&", "&&", "||", "|", "|&", "(", ")", "{", "}"}
_KEYWORDS = {"time", "coproc", "!", "{", "}", "[[", "then", "do", "done", "fi", "else", "esac", "function"}
_GAP = re.compile(rb"(?:[ \t]|\\\n(?=[ \t])|(?<=[ \t])\\\n)*")
_PLAIN = re.compile(r"(?:[^\s\\`$'\"<>|;&()]|\\[^\n]|\$\Z)+")
_IN_QUOTES = re.compile(r"(?:[^\\`$\"]|\\.|\$(?![\w({\[@*#?$!\\-]))*", re.DOTALL)
_MESSAGE = re.compile(r"\$\(cat <<'(\w+)'\n(.*?)\n\1\n\s*\)", re.DOTALL)

Folders = frozenset[str]


class Word(NamedTuple):
    source: str
    text: str | None  # None if it is known only when the line runs
    is_pattern: bool = False
    has_a_variable: bool = False


@dataclass(frozen=True)
class Command:
    words: tuple[Word, ...]
    variables: tuple[Word, ...]  # each is NAME=VALUE
    folders: Folders  # all in which it might run, since a `cd` can fail
    has_input: bool

    @property
    def source(self) -> str:
        return " ".join(each.source for each in (*self.variables, *self.words))


@dataclass(frozen=True)
class File:
    word: Word
    folders: Folders
    use: str  # read, change or delete


@dataclass
class Line:
    commands: list[Command] = field(default_factory=list)
    files: list[File] = field(default_factory=list)
    unclear: str | None = None  # why there may be more to it


def read_line(text: str, folder: str) -> Line:
    """Return what a line does, when it starts in this folder."""
    if len(text) > LONGEST_LINE:
        return Line(unclear=f"it has over {LONGEST_LINE:,} characters")
    from tree_sitter import Parser  # here, because agents import this package without it

    root = Parser(_bash()).parse(source := text.encode(errors="replace")).root_node
    if root.descendant_count > MOST_TOKENS:
        return Line(unclear="it has too many commands and words")
    reader = _Reader(source)
    if root.has_error or re.search(r"[^\S \t\n]|[\0-\x08\x0e-\x1f]", text):
        reader.line.unclear = "it isn't valid shell, or has a control character"
    reader.check_gaps(root.children, 0, len(source))
    reader.statement(root, frozenset([folder]), has_input=False)
    return reader.line


def resolve(folder: str, path: str) -> str:
    return ANYWHERE if path.startswith("~") else posixpath.normpath(posixpath.join(folder, path))


@cache
def _bash() -> "Language":
    import tree_sitter_bash
    from tree_sitter import Language

    return Language(tree_sitter_bash.language())


class _Reader:
    def __init__(self, source: bytes) -> None:
        self.line, self._source, self._depth = Line(), source, 0

    def statement(self, node: "Node", folders: Folders, has_input: bool) -> tuple[Folders, Folders]:
        """Read one statement. Returns where the shell may be after it succeeds, and after it in any case."""
        if self._depth > _DEEPEST:
            self._give_up("it is nested too deeply")
            return folders, folders
        self._depth += 1
        if node.type in _SEQUENCES:
            after = self._sequence(node, folders, has_input)
        elif node.type in ("command", "variable_assignment"):
            after = self._command(node, folders, has_input)
        elif node.type == "redirected_statement":
            after = self._redirected(node, folders, has_input)
        else:
            if node.type != "comment" or self._source[node.start_byte - 1 : node.start_byte].strip():
                self._give_up(f"rules don't read its {node.type.replace('_', ' ').lower()}")
            for child in node.named_children:  # a command that is denied is denied here too
                self.statement(child, folders, has_input)
            after = folders, folders
        self._depth -= 1
        return after

    def check_gaps(self, nodes: list["Node"], start: int, end: int, *, in_one_line: bool = False) -> None:
        """Give up if the parser has skipped something, or has split or joined what bash wouldn't."""
        for node in [*nodes, None]:
            gap = self._source[start : node.start_byte if node else end]
            if not _GAP.fullmatch(gap if in_one_line else re.sub(rb"(?<!\\)\n", b" ", gap)):
                self._give_up("its spacing could be read in two ways")
            start = node.end_byte if node else end

    def _sequence(self, node: "Node", folders: Folders, has_input: bool) -> tuple[Folders, Folders]:
        self.check_gaps(node.children, node.start_byte, node.end_byte)
        if_well, anyhow, operator = folders, folders, ""
        for child in node.children:
            if not child.is_named:
                operator = child.type
                if operator not in _SEPARATORS:
                    self._give_up(f"rules don't read its {operator}")
            else:
                is_piped = has_input or (operator.startswith("|") and operator != "||")
                if_well, after = self.statement(child, if_well if operator == "&&" else anyhow, is_piped)
                anyhow = _bounded(anyhow | after)
        return (if_well if node.type == "list" and operator == "&&" else anyhow), anyhow

    def _redirected(self, node: "Node", folders: Folders, has_input: bool) -> tuple[Folders, Folders]:
        self.check_gaps(node.children, node.start_byte, node.end_byte, in_one_line=True)
        body, anyhow = node.child_by_field_name("body"), folders
        redirections = [each for each in node.children if each != body]
        if body:
            _, anyhow = self.statement(body, folders, has_input or any(map(_gives_input, redirections)))
        for each in redirections:
            anyhow = self._redirection(each, anyhow)
        return anyhow, anyhow

    def _command(self, node: "Node", folders: Folders, has_input: bool) -> tuple[Folders, Folders]:
        children = node.children if node.type == "command" else [node]
        self.check_gaps(children, node.start_byte, node.end_byte, in_one_line=True)
        words, variables = list[Word](), list[Word]()
        for before, child in zip([None, *children], children, strict=False):
            if before and before.end_byte == child.start_byte and not child.type.endswith("redirect"):
                self._give_up("its words could be read in two ways")
            if child.type.endswith("redirect"):
                self._redirection(child, folders)
                has_input = has_input or _gives_input(child)
            elif child.type == "variable_assignment":
                variables.append(self._assignment(child, folders))
            else:
                words.append(
                    self._word(child.children[0] if child.type == "command_name" else child, folders)
                )
        if words and (words[0].source in _KEYWORDS or "=" in words[0].source):
            self._give_up(f"rules don't read its {words[0].source[:20]}")
        self.line.commands.append(Command(tuple(words), tuple(variables), folders, has_input))
        if not words or words[0].text not in ("cd", "pushd", "popd"):
            return folders, folders
        target = words[1].text if len(words) == 2 and not words[1].is_pattern else None
        is_known = target and target[0] not in "-+"
        moved = frozenset(resolve(each, target) if target and is_known else ANYWHERE for each in folders)
        return moved, _bounded(folders | moved)

    def _assignment(self, node: "Node", folders: Folders) -> Word:
        source, value = self._text(node), node.child_by_field_name("value")
        word = self._word(value, folders) if value else Word("", "")
        if not re.fullmatch(r"[A-Za-z_]\w*=", name := source.removesuffix(word.source)):
            self._give_up("rules don't read its assignment")
        return word._replace(source=source, text=None if word.text is None else name + word.text)

    def _redirection(self, node: "Node", folders: Folders) -> Folders:
        if node.type == "heredoc_redirect":
            return self._here_document(node, folders)
        self.check_gaps(node.children, node.start_byte, node.end_byte, in_one_line=True)
        parts = [each for each in node.children if each.type != "file_descriptor"]
        sign, words = self._text(parts[0]) if parts else "", [self._word(each, folders) for each in parts[1:]]
        # `{NAME}>` sets a variable. The parser takes `-n2` for a descriptor, and at times `2` for a word.
        before = self._source[max(node.start_byte - 12, 0) : node.start_byte]
        is_odd = re.search(rb"(?:\}|\s\d+)\Z", before) or self._text(node)[0] not in "0123456789<>&"
        if is_odd or len(words) != 1 or sign not in ("<", "<<<", ">", ">>", ">|", "&>", "&>>", ">&"):
            self._give_up("rules don't read its redirection")
        elif sign == "<<<":
            if words[0].has_a_variable:
                self._give_up("it passes on a variable")
        elif words[0].text != "/dev/null" and not (sign == ">&" and words[0].text in ("1", "2")):
            self.line.files.append(File(words[0], folders, "read" if sign == "<" else "change"))
        return folders

    def _here_document(self, node: "Node", folders: Folders) -> Folders:
        """Read a here-document whose end is where bash finds it, and whose body runs nothing."""
        whole = self._text(node) + self._source[node.end_byte : node.end_byte + 1].decode(errors="replace")
        found = re.fullmatch(r"<< ?(['\"]?)(\w+)\1(?:[ \t][^\n\\'\"`$#<]*)?\n(.*?)^\2\n?", whole, re.S | re.M)
        if (
            not found
            or f"\n{found[2]}" in f"\n{found[3]}"
            or (not found[1] and re.search(r"[$`\\]", found[3]))
        ):
            self._give_up("its here-document may run something")
        for child in node.named_children:
            if child.type == "file_redirect":
                self._redirection(child, folders)
            elif not child.type.startswith("heredoc_"):
                _, folders = self.statement(child, folders, has_input=True)
        return folders

    def _word(self, node: "Node", folders: Folders) -> Word:
        source = self._text(node)
        match node.type:
            case "word" | "number" | "$" if _PLAIN.fullmatch(source):
                bare = re.sub(r"\\.", "", source)
                is_pattern = bool(re.search(r"[*?\[]", bare))
                return Word(source, re.sub(r"\\(.)", r"\1", source), is_pattern)
            case "raw_string":
                return Word(source, source[1:-1])
            case "string" if _IN_QUOTES.fullmatch(source[1:-1]):
                return Word(source, re.sub(r"\\(?:\n|([$`\"\\]))", r"\1", source[1:-1]))
            case "string" if (message := _message_in(source[1:-1])) is not None:
                return Word(source, message)
            case "string" | "concatenation" if self._depth <= _DEEPEST:
                return self._joined(node, folders)
            case "simple_expansion" | "expansion" if re.fullmatch(r"\$(?:\w+|\?|\{\w+\})", source):
                return Word(source, None, has_a_variable=source != "$?")
            case "command_substitution" if re.fullmatch(r"\$\((?!\(|.*<<).*", source, re.DOTALL):
                self.check_gaps(node.children, node.start_byte, node.end_byte)
                for child in node.named_children:
                    _, folders = self.statement(child, folders, has_input=False)
                return Word(source, None)
        self.statement(node, folders, has_input=False)
        self._give_up("rules don't read one of its words")
        return Word(source, None)

    def _joined(self, node: "Node", folders: Folders) -> Word:
        source, is_quoted = self._text(node), node.type == "string"
        pieces = [each for each in node.children if each.type not in ('"', "string_content")]
        pieces = [each for each in pieces if each.is_named or not is_quoted]
        start = node.start_byte + is_quoted
        for piece in [*pieces, None]:
            between = self._source[start : piece.start_byte if piece else node.end_byte - is_quoted].decode()
            if not (
                _IN_QUOTES.fullmatch(between) and not between.endswith("$") if is_quoted else not between
            ):
                self._give_up("its quotes may run something")
            start = piece.end_byte if piece else start
        words = [self._word(each, folders) for each in pieces]
        bare = "".join(each.source for each in words if each.source[:1] not in "'\"")
        is_fixed = not is_quoted and not re.search(r"\{.*(?:,|\.\.).*\}|\$", bare)
        texts = [each.text for each in words if each.text is not None]
        text = "".join(texts) if is_fixed and len(texts) == len(words) else None
        joined = Word(source, text, any(each.is_pattern for each in words))
        return joined._replace(
            has_a_variable=any(each.has_a_variable for each in words) or "$" in _literal(words)[:-1]
        )

    def _text(self, node: "Node") -> str:
        return self._source[node.start_byte : node.end_byte].decode(errors="replace")

    def _give_up(self, why: str) -> None:
        self.line.unclear = self.line.unclear or why


def without_git_options(command: Command) -> Command:
    """Return `git -C sub log` as `git log` in that folder, and a system program under its bare name."""
    words, folders = list(command.words), command.folders
    if words and words[0].text:
        words[0] = words[0]._replace(text=re.sub(r"^(?:/usr)?/bin/(?=[\w-]+$)", "", words[0].text))
    while len(words) > 2 and words[0].text == "git":
        if words[1].text == "--no-pager":
            del words[1]
        elif words[1].text == "-C" and (folder := words[2].text) and not words[2].is_pattern:
            folders = frozenset(resolve(each, folder) for each in folders)
            del words[1:3]
        else:
            break
    return replace(command, words=tuple(words), folders=folders)


def _message_in(text: str) -> str | None:
    """Return the text of `$(cat <<'EOF' …)`, which is how agents write a commit's message."""
    if not (found := _MESSAGE.fullmatch(text)):
        return None
    delimiter, message = found.groups()
    if f"\n{delimiter}" in f"\n{message}":
        return None  # bash also ends it at `EOF)`
    # The bash of macOS ends it at any stray bracket, and expands what follows.
    has_a_stray_bracket = ")" in re.sub(r"(?<!\\)\([^()'\"`\\#]*\)", "", message)
    return None if has_a_stray_bracket and re.search(r"[$`\"]", message) else message.rstrip("\n")


def _literal(words: list[Word]) -> str:
    """Return the pieces that were read as plain text. A `$` among them starts a variable after all."""
    return "".join(
        each.source if each.text is not None and each.source[:1] not in "'\"" else "_" for each in words
    )


def _gives_input(redirection: "Node") -> bool:
    return any(child.type.startswith("<") for child in redirection.children)


def _bounded(folders: Folders) -> Folders:
    return folders if len(folders) <= _MOST_FOLDERS else frozenset([ANYWHERE])
