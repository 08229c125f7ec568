"""Reads a YAML 1.2 file into plain data, and remembers where each value stood."""

from __future__ import annotations

import io
import re
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, MappingNode, Node, ScalarNode, SequenceNode
from ruamel.yaml.error import YAMLError
from ruamel.yaml.events import CollectionEndEvent, CollectionStartEvent, NodeEvent
from ruamel.yaml.reader import ReaderError

from . import limits
from .constants import INT64
from .diagnostics import Diagnostic, Key, Mistake, SpecError

TAG = "tag:yaml.org,2002:"


def read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            raw = file.read(limits.FILE_BYTES + 1)
            raw += b"" if limits.exceeds(len(raw), limits.FILE_BYTES) else file.read()
    except OSError as error:
        raise SpecError(Diagnostic(path, 0, f"cannot be read: {error.strerror}")) from None
    if limits.exceeds(len(raw), limits.FILE_BYTES):
        message = f"the file is larger than {limits.FILE_BYTES} bytes"
        raise SpecError(Diagnostic(path, 1, message, fix="split the operator, or shorten its examples"))
    encoding = "utf-16" if raw[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"
    try:
        return io.StringIO(raw.decode(encoding), newline=None).read()
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        problem = Diagnostic(path, line, "the file is not UTF-8 or UTF-16", fix="save it as UTF-8")
        raise SpecError(problem) from None


class Document:
    def __init__(self, path: Path, text: str | None = None, root: Node | None = None) -> None:
        """With `text`, the file is not read. With `root`, the text only gives the places of those nodes."""
        self.path = path
        self.text = read_text(path) if text is None else text
        self.lines = self.text.split("\n")
        self._yaml = YAML(typ="safe", pure=True)
        self._values: dict[Key, Node] = {}
        self._keys: dict[Key, Node] = {}
        self._blocks: dict[Key, list[str]] = {}
        self._visits = self._characters = 0
        self.root = root or self._compose()
        self.data = self._plain(self.root, ())

    def _fail(self, line: int, column: int, message: str, fix: str = "", width: int = 1) -> SpecError:
        return SpecError(self._diagnostic(line, column, message, fix, width))

    def _diagnostic(self, line: int, column: int, message: str, fix: str, width: int) -> Diagnostic:
        line = min(line, len(self.lines) - 1)
        return Diagnostic(self.path, line + 1, message, self.lines[line], column, width, fix)

    def _compose(self) -> Node:
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # about reused anchors, which YAML allows
                self._check_events()
                documents = [node for node in self._yaml.compose_all(self.text) if node.value != ""]
        except ReaderError as error:
            line = self.text.count("\n", 0, error.position)
            message = f"character {error.character:#06x} is not allowed in YAML"
            raise self._fail(line, 0, message, "remove it, and save the file as UTF-8") from None
        except (YAMLError, AssertionError, ValueError, OverflowError) as error:
            mark = getattr(error, "problem_mark", None)
            context = getattr(error, "context", None)
            problem = f"{getattr(error, 'problem', error)}{f' ({context})' if context else ''}"
            fix = "line up the keys of one level, and quote text that holds `: `, `#`, `?` or brackets"
            if "'\\t'" in problem:
                fix = "indent with spaces, not tabs"
            if context and (" flow " in context or "quoted scalar" in context):
                mark = getattr(error, "context_mark", None) or mark
                fix = "close this bracket or quote, and quote text inside that holds `,`, `: ` or `?`"
            line, column = (mark.line, mark.column) if mark else (0, 0)
            raise self._fail(line, column, f"invalid YAML: {problem}", fix) from None
        if not documents:
            raise self._fail(0, 0, "the spec is empty", "write `inputs`, `outputs` and `compute`")
        if len(documents) > 1:
            raise self._fail(
                documents[1].start_mark.line, 0, "a second document", "give each spec its own file"
            )
        root: Node = documents[0]
        return root

    def _check_events(self) -> None:
        """Applies the limits before the composer, which recurses, sees the text."""
        depth = values = 0
        for event in YAML(typ="safe", pure=True).parse(self.text):
            depth += isinstance(event, CollectionStartEvent) - isinstance(event, CollectionEndEvent)
            values += isinstance(event, NodeEvent)
            self._check_limits(event.start_mark, depth, values)

    def _check_limits(self, mark: Any, depth: int, values: int) -> None:
        if depth > limits.YAML_DEPTH:
            message = f"the YAML nests deeper than {limits.YAML_DEPTH} levels"
            raise self._fail(
                mark.line, mark.column, message, "remove the nesting, or an alias inside its anchor"
            )
        if limits.exceeds(values, limits.YAML_VALUES) or limits.exceeds(self._characters, limits.FILE_BYTES):
            message = f"the YAML expands past {limits.YAML_VALUES} values or {limits.FILE_BYTES} characters"
            raise self._fail(mark.line, mark.column, message, "use fewer aliases, or shorter examples")

    def _plain(self, node: Node, key: Key) -> Any:
        self._values[key] = node
        self._visits += 1
        line, column = node.start_mark.line, node.start_mark.column
        self._characters += len(self.written(key))
        self._check_limits(node.start_mark, len(key), self._visits)
        tag = str(node.tag).removeprefix(TAG)
        if isinstance(node, SequenceNode) and tag == "seq":
            return [self._plain(item, (*key, position)) for position, item in enumerate(node.value)]
        if isinstance(node, MappingNode) and tag == "map":
            return self._mapping(node, key)
        if isinstance(node, ScalarNode) and tag in ("str", "timestamp", "value"):
            return _whole_characters(node.value)
        if isinstance(node, ScalarNode) and tag in ("int", "float", "bool", "null"):
            with suppress(ValueError, KeyError, IndexError):
                value = self._yaml.constructor.construct_object(node)
                if not isinstance(value, int) or value in INT64:
                    return value
            what = "an integer of 64 bits" if tag == "int" else f"a valid {tag}"
            fix = "write a large number like `1e30`, and put text in quotes"
            raise self._fail(line, column, f"`{node.value[:40]}` is not {what}", fix, len(node.value))
        raise self._fail(line, column, f"the YAML tag `{node.tag}` is not allowed", "remove the tag")

    def _mapping(self, node: MappingNode, key: Key) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        own: dict[str, Any] = {}
        for name_node, value_node in node.value:
            name, mark = name_node.value, name_node.start_mark
            if not isinstance(name_node, ScalarNode):
                raise self._fail(
                    mark.line, mark.column, "a key must be a name", "put text with brackets in quotes"
                )
            name = _whole_characters(name)
            self._characters += len(name)
            if name in own:
                first = self._keys[(*key, name)].start_mark.line + 1
                fix = f"remove or rename one; the first is on line {first}"
                raise self._fail(mark.line, mark.column, f"repeated key `{name}`", fix, len(name))
            self._keys[(*key, name)] = name_node
            value = self._plain(value_node, (*key, name))
            if name_node.tag != TAG + "merge":
                own[name] = value
                continue
            for part in reversed(value) if isinstance(value, list) else [value]:
                if not isinstance(part, dict):
                    raise self._fail(mark.line, mark.column, "`<<` merges mappings only", "give it a mapping")
                merged |= part
        return merged | own

    def written(self, key: Key) -> str:
        """The text of a single value, before YAML gave it a type."""
        node = self._values.get(key)
        return node.value if isinstance(node, ScalarNode) else ""

    def locate(self, mistake: Mistake) -> Diagnostic:
        """Finds the line of a mistake: its offset, else its word, else the nearest key."""
        key = mistake.key
        while key not in self._values:
            key = key[:-1]
        node = self._values[key]
        start = self._keys.get(key, node).start_mark
        line, column, width = start.line, start.column, len(str(key[-1])) if key in self._keys else 1
        last = min(node.end_mark.line, len(self.lines) - 1)
        if mistake.offset and isinstance(node, ScalarNode) and node.style == "|":
            if key not in self._blocks:
                self._blocks[key] = node.value.rstrip("\n").split("\n")
            inner = self._blocks[key]
            number = min(mistake.offset[0], len(inner) - 1)
            line = min(node.start_mark.line + 1 + number, last)
            column = len(self.lines[line]) - len(inner[number]) + mistake.offset[1]
            width = len(mistake.word)
        elif mistake.word:
            word = re.compile(rf"(?<!\w){re.escape(mistake.word)}(?!\w)")
            if key[-1:] != (mistake.word,) and node.start_mark.line >= line:
                line, column = node.start_mark.line, node.start_mark.column
            for number in range(line, max(last, line) + 1):
                if found := word.search(self.lines[number], column if number == line else 0):
                    line, column, width = number, found.start(), len(mistake.word)
                    break
        return self._diagnostic(line, column, mistake.message, mistake.fix, width)


def _whole_characters(text: str) -> str:
    """Joins the surrogate pairs of JSON's escapes, and replaces lone halves."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
