"""Kernels that build and solve the Markov chain of a closed network."""
