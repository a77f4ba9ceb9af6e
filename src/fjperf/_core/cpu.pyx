"""Ask the processor which builds of the kernels it can run."""

cdef extern from *:
    """
    #if defined(__GNUC__) && defined(__x86_64__)
    #define cpu_supports(feature) __builtin_cpu_supports(feature)
    #else
    #define cpu_supports(feature) 0
    #endif
    #define HAS_AVX2 (cpu_supports("avx2") && cpu_supports("fma") && cpu_supports("bmi2"))
    #define HAS_AVX512 (HAS_AVX2 && cpu_supports("avx512f") && cpu_supports("avx512dq") \
                        && cpu_supports("avx512vl") && cpu_supports("avx512bw"))
    """
    const int HAS_AVX2
    const int HAS_AVX512


def supported_levels():
    """The names of the instruction sets, from the slowest to the fastest."""
    return ["baseline", "avx2", "avx512"][:1 + HAS_AVX2 + HAS_AVX512]
