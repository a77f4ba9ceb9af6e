from fjperf._core.driver import Kernel

kernel: Kernel
