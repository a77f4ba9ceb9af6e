"""Kernels for Markov chains, compiled without fused multiply-adds."""
