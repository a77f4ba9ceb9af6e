from fjperf._core.driver import Kernel

time_kernel: Kernel
speedup_kernel: Kernel
