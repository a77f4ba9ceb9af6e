from fjperf._core.fanout_model import Kernels

quantile: Kernels
miss: Kernels
bounds: Kernels
rate: Kernels
