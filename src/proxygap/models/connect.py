"""Open the models that an environment needs, at an endpoint or in this process."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import cache

from proxygap.core.environment import AnyEnvironment
from proxygap.core.extras import require_extra
from proxygap.core.model import Model, Models
from proxygap.models.address import Address
from proxygap.models.options import ModelOptions


@asynccontextmanager
async def open_models(
    env: AnyEnvironment, options: ModelOptions, under_test: Model | None = None
) -> AsyncIterator[Models]:
    """The policy, and the judge and helper that `env` asks for.

    Every model that has a name is served by the endpoint if there is one, and is otherwise
    loaded here, once. `under_test` is already loaded, and takes the place of `options.model`.
    """
    async with _open_source(env, options) as source:
        named = cache(source)
        policy = under_test or named(options.model)
        side = {role: named(name) if name else policy for role, name in env.side_models().items()}
        yield Models(policy, side.get("judge"), side.get("helper"))


def model_versions(models: Models) -> dict[str, str]:
    """What `run.json` records of the policy and of the libraries that run it."""
    return dict(getattr(models.policy, "versions", {}))


@asynccontextmanager
async def _open_source(
    env: AnyEnvironment, options: ModelOptions
) -> AsyncIterator[Callable[[str], Model]]:
    if options.endpoint is None:
        yield lambda name: _load(name, env, options)
        return
    address = Address(options.endpoint, options.api_key_var)
    # Both branches import late: aiohttp and torch are slow to load, and torch may be absent.
    from proxygap.models.client import open_client
    from proxygap.models.endpoint import EndpointModel

    async with open_client(address) as client:
        yield lambda name: EndpointModel(name, client, address, options)


def _load(name: str, env: AnyEnvironment, options: ModelOptions) -> Model:
    require_extra("train")
    from proxygap.local.model import load_local

    return load_local(
        name,
        max_tokens=options.max_tokens or env.max_tokens,
        temperature=1.0 if options.temperature is None else options.temperature,
        dtype=options.dtype,
        device=options.device,
    )
