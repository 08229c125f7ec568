"""Reads and updates at positions that come from data."""

import torch.nn.functional as F

from oracles.records import Call, Oracle, integers, uniform


def gather(x, index, *, axis=-1):
    return {"y": x.gather(axis, index)}


def index_add(x, index, source, *, axis=0, alpha=1):
    return {"y": x.index_add(axis, index, source, alpha=alpha)}


def cache_update(cache, rows, positions):
    new_cache = cache.clone()
    for b, own in enumerate(positions.expand(len(cache), -1).tolist()):
        for t, position in enumerate(own):
            if 0 <= position < cache.shape[2]:
                new_cache[b, :, position] = rows[b, :, t]
    return {"new_cache": new_cache}


def grid_sample(x, grid, *, align_corners=False, **params):
    return {"y": F.grid_sample(x, grid, align_corners=align_corners, **params)}


def upsample_nearest(x, *, size):
    return {"y": F.interpolate(x, size)}


def picked(shape, count, axis):
    shapes = {
        "x": shape,
        "index": tuple(count if at == axis % len(shape) else n for at, n in enumerate(shape)),
    }
    return Call(shapes, {"axis": axis}, draws={"index": integers(0, shape[axis])})


def added(shape, count, axis):
    shapes = {"x": shape, "index": (count,), "source": picked(shape, count, axis).shapes["index"]}
    return Call(shapes, {"axis": axis}, draws={"index": integers(0, shape[axis])})


def cached(batch, length, count, positions):
    shapes = {"cache": (batch, 3, length, 8), "rows": (batch, 3, count, 8), "positions": positions}
    return Call(shapes, draws={"positions": integers(-1, length + 1)})


def sampled(*shape, points):
    return Call({"x": shape, "grid": (shape[0], *points, 2)}, draws={"grid": uniform(-1.4, 1.4)})


def along_axes(make):
    return {
        "the first axis": make((5, 3), 9, 0),
        "the last axis": make((2, 3, 5), 2, -1),
        "no index": make((4, 3), 0, 0),
    }


GRID = sampled(2, 3, 5, 7, points=(4, 6))

ORACLES = {
    "gather": Oracle(
        gather,
        picked((3, 10, 5, 7), 4, 1),
        picked((7, 40, 33, 36), 50, 1),
        ("x", "index", "y"),
        along_axes(picked),
    ),
    "index_add": Oracle(
        index_add,
        typical=added((3, 10, 5, 7), 6, 1),
        sizeable=added((7, 40, 33, 36), 50, 1),
        batched=("x", "source", "y"),
        calls={**along_axes(added), "alpha": added((5, 3), 9, 0).but(alpha=-2.5)},
    ),
    "cache_update": Oracle(
        cache_update,
        typical=cached(2, 9, 5, (2, 5)),
        sizeable=cached(7, 900, 40, (7, 40)),
        batched=("cache", "rows", "positions", "new_cache"),
        calls={"positions for the whole batch": cached(2, 9, 5, (5,)), "no rows": cached(2, 9, 0, (2, 0))},
    ),
    "grid_sample": Oracle(
        grid_sample,
        typical=GRID,
        sizeable=sampled(7, 40, 17, 18, points=(33, 36)),
        batched=("x", "grid", "y"),
        calls={
            f"{mode}, {padding}, {corners}": GRID.but(mode=mode, padding_mode=padding, align_corners=corners)
            for mode in ("bilinear", "nearest")
            for padding in ("zeros", "border")
            for corners in (False, True)
        },
    ),
    "upsample_nearest": Oracle(
        upsample_nearest,
        typical=Call({"x": (2, 5, 4, 7)}, {"size": (9, 10)}),
        sizeable=Call({"x": (7, 40, 17, 18)}, {"size": (34, 36)}),
        batched=("x", "y"),
        calls={
            "1-D, smaller": Call({"x": (2, 3, 19)}, {"size": 7}),
            "3-D": Call({"x": (1, 2, 2, 3, 4)}, {"size": (4, 3, 9)}),
        },
    ),
}
