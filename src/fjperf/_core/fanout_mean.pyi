from fjperf._core.fanout_model import Kernels

mean: Kernels
bounds: Kernels
rate: Kernels
