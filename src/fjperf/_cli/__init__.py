"""The `fjperf` command."""

import os
import signal
import sys
import warnings
from collections.abc import Sequence

from fjperf._cli.parser import build_parser


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command. An error is one line on standard error, and a non-zero status."""
    options = build_parser().parse_args(arguments)
    # Stop as on Ctrl-C, which removes unfinished files.
    on_terminate = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        from fjperf._cli.commands import run

        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_: _say("warning", message)
            run(options)
        print(end="", flush=True)
    except BrokenPipeError:  # as after `| head`; Python would complain again at exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except KeyboardInterrupt:
        return 130
    except OSError as error:
        _say("error", f"{error.filename}: {error.strerror}" if error.filename else error)
        return 1
    except (ValueError, ModuleNotFoundError, MemoryError) as error:
        _say("error", ", ".join([str(error) or "out of memory", *getattr(error, "__notes__", ())]))
        return 1
    finally:
        signal.signal(signal.SIGTERM, on_terminate)
    return 0


def _say(kind: str, message: object) -> None:
    line = "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(message))
    print(f"fjperf: {kind}: {line}", file=sys.stderr)
