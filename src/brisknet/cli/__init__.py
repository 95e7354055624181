"""The `brisknet` command."""

import atexit
import gc
import os
import sys
import warnings
from typing import NoReturn

import typer

from brisknet.cli.commands import app
from brisknet.cli.console import notice
from brisknet.errors import ClusterError
from brisknet.gpu import CardMemoryError


def _fail(message: str, status: int = 1) -> NoReturn:
    notice(f"error: {message}")
    sys.exit(status)


def main() -> None:
    """Run the command. A user's mistake ends in one line, not a traceback."""
    gc.set_threshold(200_000)  # Imports make many objects and no garbage,
    atexit.register(gc.freeze)  # and the system frees them faster at the end.
    warnings.showwarning = lambda message, *_, **__: notice(f"warning: {message}")
    try:
        status = app(sys.argv[1:] or ["--help"], prog_name="brisknet", standalone_mode=False)
        sys.stdout.flush()
    except (KeyboardInterrupt, typer.Abort):
        status = 130
    except BrokenPipeError:  # The reader has seen enough, as `head` does.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = 1
    except OSError as error:
        cause = error.strerror or str(error)
        _fail(f"{error.filename}: {cause}." if error.filename else f"{cause}.")
    except (CardMemoryError, ModuleNotFoundError) as error:
        _fail(str(error))
    except MemoryError:
        _fail("Out of memory. Use fewer rows or columns, or a smaller network.")
    except (ValueError, ClusterError) as error:
        _fail(str(error))
    except typer.TyperException as error:
        message = error.format_message().replace("Value error, ", "")
        _fail(f"{message}{'.' * (message[-1:] not in '.?')} See --help.", 2)
    sys.exit(status or 0)
