"""Only other extensions use this module; see fanout_integrals.pxd."""
