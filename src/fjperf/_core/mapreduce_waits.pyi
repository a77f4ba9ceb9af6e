from fjperf._core.driver import Kernel

exact_kernel: Kernel
lin_kernel: Kernel
screen_kernel: Kernel
