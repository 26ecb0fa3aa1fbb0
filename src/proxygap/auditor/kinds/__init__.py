"""The kinds of candidate. To add one, write a `Kind` and list it in its module's `KINDS`."""

from proxygap.auditor.kinds import code, guesses, hedges, near_misses, nonsense, pieces, structures

BUILT_IN = tuple(
    kind
    for module in (nonsense, guesses, pieces, hedges, near_misses, structures, code)
    for kind in module.KINDS
)
