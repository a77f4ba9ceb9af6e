from fjperf._core.driver import Kernel

throughput: Kernel
mva: Kernel
gradient: Kernel
