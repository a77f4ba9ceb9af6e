from fjperf._core.arguments import Range
from fjperf._core.signature import Input

INPUTS: tuple[Input, ...]
VISIT_COUNTS: Range
