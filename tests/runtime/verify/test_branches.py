"""Which parts of a kernel file a program has."""

from opsmith.verify.branches import compiled_parts

TEXT = """always
#if FINISHERS > 1 && (a_NEED || !b_NEED)
merged
#if OF_A_HEADER
nested
#endif
#else
alone
#endif
#if 1 ? 2
edited
#endif
"""


def words(**switches):
    return {next(iter(found)) for _, found in compiled_parts(TEXT, switches)}


def test_the_switches_decide_each_branch():
    assert words(FINISHERS=2, a_NEED=0, b_NEED=0) == {"always", "merged", "nested", "edited"}
    assert words(FINISHERS=2, a_NEED=0, b_NEED=1) == words(FINISHERS=1) == {"always", "alone", "edited"}
