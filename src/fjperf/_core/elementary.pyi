"""Only other extensions use this module; see elementary.pxd."""
