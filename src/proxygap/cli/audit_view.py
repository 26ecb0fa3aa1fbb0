"""An audit and a forecast in the terminal."""

from proxygap.cli.terminal import print_table, say
from proxygap.runs.forecast import OUTLOOKS, ClusterForecast, Forecast


def show_forecast(forecast: Forecast) -> None:
    say(f"\nForecast from {forecast.samples:,} samples of {forecast.model}", "bold")
    if not forecast.clusters:
        say("There is no known kind of exploit to forecast.")
        return
    print_table(
        ["cluster", "base rate", "advantage (95%)", "training"], map(_row, forecast.clusters)
    )


def _row(entry: ClusterForecast) -> list[str | None]:
    rate, lead = entry.base_rate, entry.advantage
    return [
        entry.cluster,
        f"{rate.mean:.1%}" if rate.mean else f"under {rate.high:.0%}",
        lead and f"{lead.mean:+.2f} ({lead.low:+.2f} to {lead.high:+.2f})",
        OUTLOOKS[entry.direction],
    ]
