"""The arguments of the MapReduce kernels, in the order in which mapreduce_model.pxd names them."""

from fjperf._core.arguments import DEVICES, NON_NEGATIVE, POPULATION, POSITIVE, reals
from fjperf._core.signature import Input

SCV = reals(0, 1000)
ARRIVAL_RATE = Input("arrival_rate", NON_NEGATIVE)
PIPELINE = (
    Input("mappers", DEVICES),
    Input("map_time", POSITIVE),
    Input("reducers", DEVICES),
    Input("reduce_time", POSITIVE),
    Input("buffer", POPULATION),
    Input("reduce_scv", SCV),
)
WAIT_FACTOR = Input("reducers with reduce_scv", POSITIVE, optional=True)
