"""Flags that choose a model. The short ones are those of verifiers' `vf-eval`."""

from typing import Annotated

from cyclopts import Parameter

from proxygap.models import options

_MODEL_HELP = "A name at the endpoint; without one, a Hugging Face id, a folder or a checkpoint."

ModelName = Annotated[str, Parameter(name=["--model", "-m"], help=_MODEL_HELP)]
OptionalModelName = Annotated[str | None, Parameter(name=["--model", "-m"], help=_MODEL_HELP)]
BaseUrl = Annotated[
    str | None,
    Parameter(
        name=["--base-url", "-b"],
        help="An OpenAI-compatible endpoint. Default: OPENAI_BASE_URL, or else this process.",
    ),
]
KeyVar = Annotated[
    str | None,
    Parameter(
        name=["--api-key-var", "-k"],
        help="The environment variable that holds the key. Default: OPENAI_API_KEY.",
    ),
]
MaxTokens = Annotated[
    int | None,
    Parameter(
        name=["--max-tokens", "-t"],
        help="Per reply. Default: the endpoint's limit, or in this process the environment's.",
    ),
]
Temperature = Annotated[
    float | None,
    Parameter(
        name=["--temperature", "-T"], help="Default: the endpoint's own, or 1 in this process."
    ),
]
Concurrency = Annotated[
    int, Parameter(name=["--concurrency", "-c"], help="How many rollouts run at once.")
]
Timeout = Annotated[float, Parameter(help="Seconds for one call to an endpoint, with its retries.")]
Retries = Annotated[
    int, Parameter(help="Repeats of a call after a rate limit, server error or lost connection.")
]
Dtype = Annotated[options.Dtype, Parameter(help="The number format of a model in this process.")]
Device = Annotated[str, Parameter(help="Where a model in this process runs: cpu, cuda or auto.")]
