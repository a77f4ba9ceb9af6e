"""Build with `sphinx-build -W docs docs/_build`."""

import fjperf

project = "fjperf"
release = fjperf.__version__
copyright = "2027, the fjperf developers"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
exclude_patterns = ["_build"]
html_theme = "furo"
default_role = "code"
myst_heading_anchors = 3
autodoc_typehints = "none"
autodoc_member_order = "bysource"
napoleon_use_ivar = True
napoleon_use_rtype = False
napoleon_use_param = False
