"""Runs a share of a long list of cases, and leaves the others to `--exhaustive`."""

import pytest


def one_in(every, values, start=0):
    return [
        pytest.param(value, marks=[] if number % every == start else [pytest.mark.exhaustive])
        for number, value in enumerate(values)
    ]
