"""Makes the document of an overload, by laying its keys over those of its spec.

The YAML nodes are merged and not their values, so a mistake keeps its place, and a number its digits.
"""

from __future__ import annotations

import copy
import io

from ruamel.yaml import YAML, MappingNode, Node, ScalarNode, SequenceNode

from .document import TAG, Document
from .schema import DimModel, InputModel, OutputModel, ParamModel

Entries = dict[str, tuple[Node, Node]]  # the nodes of each key and its value

NOT_INHERITED = ("name", "gradient", "backward_of", "examples", "overloads")
# The sections that are merged entry by entry, and the key that a bare entry stands for.
_SECTIONS = {
    "params": ParamModel.short,
    "dims": DimModel.short,
    "inputs": InputModel.short,
    "outputs": OutputModel.short,
}


def overlaid(document: Document, overload: str, name: str) -> Document:
    """The spec of the operator `name`, with its places in the text of `document`."""
    spec = _entries(document.root)
    key, changes = _entries(spec["overloads"][1])[overload]
    entries: Entries = {"name": (_scalar("name", key), _scalar(name, key))}
    entries |= {word: entry for word, entry in spec.items() if word not in NOT_INHERITED}
    for section, (word, value) in _entries(changes).items():
        if section in _SECTIONS and section in entries and isinstance(value, MappingNode):
            value = _merged_section(entries[section][1], value, _SECTIONS[section])
        entries[section] = word, value
    return Document(document.path, document.text, _mapping(entries, changes))


def text_of(document: Document) -> str:
    yaml, stream = YAML(typ="safe", pure=True), io.StringIO()
    yaml.width = 2**30
    yaml.serialize(_unshared(document.root), stream)
    return stream.getvalue()


def _unshared(node: Node) -> Node:
    """A copy that needs no anchors."""
    own = copy.copy(node)
    own.anchor = None
    if isinstance(node, MappingNode):
        own.value = [(_unshared(key), _unshared(value)) for key, value in node.value]
    elif isinstance(node, SequenceNode):
        own.value = list(map(_unshared, node.value))
    return own


def _merged_section(section: Node, changes: MappingNode, short: str) -> Node:
    entries = _entries(section)
    for name, (key, value) in _entries(changes).items():
        if name in entries and isinstance(value, MappingNode):
            old = entries[name][1]
            keys = _entries(old) if isinstance(old, MappingNode) else {short: (_scalar(short, old), old)}
            value = _mapping(keys | _entries(value), value, on_one_line=True)
        entries[name] = key, value
    return _mapping(entries, changes)


def _entries(node: Node) -> Entries:
    """With those that `<<` brings in. Anything but a mapping has none."""
    merged: Entries = {}
    own: Entries = {}
    for key, value in node.value if isinstance(node, MappingNode) else ():
        if key.tag != TAG + "merge":
            own[key.value] = key, value
            continue
        for part in [value] if isinstance(value, MappingNode) else reversed(value.value):
            merged |= _entries(part)
    return merged | own


def _mapping(entries: Entries, at: Node, *, on_one_line: bool = False) -> MappingNode:
    """Leaves out the keys that are null."""
    kept = [entry for entry in entries.values() if entry[1].tag != TAG + "null"]
    return MappingNode(TAG + "map", kept, at.start_mark, at.end_mark, flow_style=on_one_line)


def _scalar(text: str, at: Node) -> ScalarNode:
    return ScalarNode(TAG + "str", text, at.start_mark, at.end_mark)
