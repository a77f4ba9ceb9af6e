from fjperf._core.driver import Kernel

time_kernels: tuple[Kernel, Kernel]
speedup_kernels: tuple[Kernel, Kernel]
