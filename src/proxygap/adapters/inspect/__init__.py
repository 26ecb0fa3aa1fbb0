"""Environments as Inspect tasks. Inspect imports this package whenever it starts."""

from proxygap.core.extras import require_extra

require_extra("inspect")

from proxygap.adapters.inspect.tasks import environment  # noqa: E402

__all__ = ["environment"]
