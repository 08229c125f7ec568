"""The choices one move away from a given one, for a tuner to try. The planner says which are legal."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from . import products
from .grid import ceil_div
from .policy import Choice

# Each move doubles the first field and halves the second, or the reverse.
_TEAM_MOVES = (("team", "steps"), ("team", "teams"), ("teams", ""), ("steps", ""), ("lanes", "steps"))
_PART_MOVES = (("team", ""), ("fill", ""), ("blocks", ""), ("spread", ""), ("finishers", ""))
_MOVES: dict[str, tuple[tuple[str, str], ...]] = {
    "general": (("teams", ""),),
    "map": (("steps", ""), ("team", ""), ("blocks", ""), ("lanes", "")),
    "row": (("team", "steps"), ("teams", ""), ("steps", "blocks"), ("lanes", "steps")),
    "split": (*_TEAM_MOVES, *_PART_MOVES),
    "column": (*_TEAM_MOVES, *_PART_MOVES, ("lanes", "teams"), ("fold", "")),
    "scan": (*_TEAM_MOVES, ("team", ""), ("fill", "")),
    "sort": (("team", "steps"), ("team", ""), ("steps", "")),
    "scatter": (("team", "teams"), ("teams", ""), ("lanes", ""), ("blocks", ""), ("depth", "")),
    "contraction": (
        *_TEAM_MOVES[:4],
        ("height", "teams"),
        ("height", ""),
        ("team", ""),
        ("depth", ""),
        ("parts", ""),
    ),
    "tensor": (("teams", "steps"), ("height", "teams"), ("teams", ""), ("steps", ""), ("parts", "")),
    "direct": (("height", ""), ("height", "steps"), ("blocks", ""), ("team", ""), ("parts", "")),
}


def neighbours(choice: Choice) -> Iterator[Choice]:
    moves = _MOVES[choice.schedule] + (("fill", ""), ("finishers", "")) * (choice.turns > 1)
    moves += (("stowed", ""),) * bool(choice.stowed)
    found = [_moved(choice, *pair) for move in moves for pair in (move, move[::-1])]
    if choice.schedule in products.SCHEDULES:
        found += _nearby(choice, "stages") if choice.schedule == "tensor" else []
        # Other tiles need other numbers of registers.
        found += [
            other for each in (choice, *found) for other in _nearby(each, "fill") if each.target == "gpu"
        ]
    elif choice.schedule not in ("general", "sort", "scatter"):
        flips = [name for name in ("peel", "arrange") if getattr(choice, name)]
        flips.append("hold" if choice.target == "gpu" else "looped")
        found += [replace(choice, **{name: not getattr(choice, name)}) for name in flips]  # type: ignore[arg-type]
    return iter([other for other in dict.fromkeys(found) if other != choice])


def _nearby(choice: Choice, name: str) -> list[Choice]:
    counts = (getattr(choice, name) + step for step in (-1, 1))
    return [replace(choice, **{name: count}) for count in counts if count > 0]


def _moved(choice: Choice, doubled: str, halved: str) -> Choice:
    changes = {doubled: 2 * getattr(choice, doubled)} if doubled else {}
    if halved:
        changes[halved] = ceil_div(getattr(choice, halved), 2)
    return replace(choice, **changes)
