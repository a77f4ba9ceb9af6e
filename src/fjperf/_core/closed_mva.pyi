from fjperf._core.driver import Kernel

throughput: Kernel
response_time: Kernel
mva: Kernel
gradient: Kernel
