from fjperf._core.driver import Kernel

bounds: Kernel
geometric: Kernel
