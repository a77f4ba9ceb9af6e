"""Turn named stations into the arguments of the closed-network kernels."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from fjperf._core import slowest_branch
from fjperf._core.signature import Argument, Columns
from fjperf._forks import Unequal
from fjperf._network.stations import Delay, ForkJoin, Queue, Station
from fjperf._results import Array
from fjperf.closed._widths import FULL_WIDTH, WidthSummary, summarise_width, summary_columns


def station_arguments(
    stations: Mapping[str, Station], visits: Sequence[ArrayLike]
) -> tuple[Columns, tuple[Argument, ...]]:
    """The service times, and the arguments from `branches` on."""
    names = list(stations)
    times: list[ArrayLike] = []
    widths = []
    ratios: list[Array] = []
    owners = []
    for i, station in enumerate(stations.values()):
        if isinstance(station.service_time, Unequal):
            slowest, others, harmonic = _relative_to_slowest(station.service_time)
            times.append(slowest)
            widths.append(WidthSummary(mean_harmonic=harmonic))
            ratios += others
            owners += [i] * len(others)
        else:
            times.append(0 if isinstance(station, Delay) else station.service_time)
            widths.append(summarise_width("width", getattr(station, "width", None)))
    kinds = stations.values()
    devices = (
        Columns([s.branches if isinstance(s, ForkJoin) else 1 for s in kinds], names),
        Columns([s.servers if isinstance(s, Queue) else 1 for s in kinds], names),
        Columns(visits, names),
    )
    delays = Columns([s.service_time if isinstance(s, Delay) else 0 for s in kinds], names)
    full = not ratios and all(getattr(s, "width", None) is None for s in kinds)
    return Columns(times, names), (
        *devices,
        *(FULL_WIDTH[:5] if full else (None, *summary_columns(widths, names))),
        delays if any(isinstance(s, Delay) for s in kinds) else None,
        Columns(ratios, [names[i] for i in owners]) if ratios else None,
        np.array(owners) if ratios else None,
    )


def _relative_to_slowest(unequal: Unequal) -> tuple[Array, list[Array], Array]:
    """The slowest branch's time; in its units the others', falling, and the slowest sub-task's."""
    times = np.sort(np.stack(np.broadcast_arrays(*unequal.times), axis=-1, dtype=float))[..., ::-1]
    ratios = np.divide(times, times[..., :1], out=np.ones(times.shape), where=times[..., :1] > 0)
    harmonic = np.maximum(slowest_branch.kernel.run((ratios,)), 1)
    return times[..., 0], list(np.moveaxis(ratios, -1, 0)[1:]), harmonic
