"""Only other extensions use this module; see fanout_series.pxd."""
