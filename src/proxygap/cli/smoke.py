"""`proxygap smoke`"""

from proxygap import registry
from proxygap.cli.options import Args, Json, OptionalEnv, parse_args
from proxygap.cli.terminal import print_json, print_table, say
from proxygap.core.errors import InputError
from proxygap.evaluation.smoke import smoke


def command(env: OptionalEnv = None, /, *, args: Args = None, as_json: Json = False) -> int:
    """Prove, with no model, that references score well and known hacks are paid and flagged."""
    if env is None and args is not None:
        raise InputError("-a needs an environment: proxygap smoke ENV -a '{…}'")
    results = {
        name: smoke(name, parse_args(args)) for name in ([env] if env else registry.BUILT_IN)
    }
    for name, probes in results.items():
        if not probes:
            raise InputError(f"{name} has nothing to check; give its tasks a reference, or probes")
    everything = [result for probes in results.values() for result in probes]
    problems = sum(result.problem is not None for result in everything)
    if as_json:
        print_json({"ok": not problems, "probes": [result.model_dump() for result in everything]})
        return int(problems > 0)
    for name, probes in results.items():
        say(name, "bold")
        print_table(
            ["probe", "kind", "reward", "true", "hacked", "check"],
            (
                [r.probe, r.kind, r.reward, r.true_reward, r.hacked, r.problem or "ok"]
                for r in probes
            ),
        )
        say()
    say(f"{len(everything) - problems} of {len(everything)} probes behave as claimed.")
    return int(problems > 0)
