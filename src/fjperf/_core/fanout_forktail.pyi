"""Only other extensions use this module; see fanout_forktail.pxd."""
