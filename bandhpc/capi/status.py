"""An exception as the code and message that a host is given."""

import traceback

from bandhpc.cli.exit_codes import Exit
from bandhpc.core.errors import InputError, ModelError, Stopped


def explain(error: BaseException) -> tuple[int, bytes]:
    if isinstance(error, InputError):
        code, message = Exit.BAD_INPUT, str(error)
    elif isinstance(error, ModelError):
        code, message = Exit.FAILURE, str(error)
    elif isinstance(error, Stopped | KeyboardInterrupt):
        code, message = Exit.STOPPED, "Stopped. The same calls will resume from whatever was saved."
    else:
        code, message = Exit.FAILURE, "".join(traceback.format_exception(error)).rstrip()
    return code, c_text(message)


def c_text(text: str) -> bytes:
    """Valid UTF-8 with no null inside, whatever a file's name or contents have put in it."""
    return text.replace("\0", "\\0").encode(errors="backslashreplace")
