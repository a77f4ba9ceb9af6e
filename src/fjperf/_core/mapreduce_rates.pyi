from fjperf._core.driver import Kernel

rate_kernel: Kernel
capacity_kernel: Kernel
