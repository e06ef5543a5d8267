"""The errors that bandhpc raises on purpose."""


class InputError(ValueError):
    """Input that bandhpc refuses. The message names the place, what was expected and what was found."""


class RuledOutError(InputError):
    """A model whose evidence is zero by its own account. An average sets it aside."""


class ModelError(RuntimeError):
    """User code crashed or returned something unusable. The message names the model and theta."""


class UnfactoredError(ModelError):
    """The covariance could not be factored at some theta."""


class Stopped(BaseException):
    """A stop that was asked for. With an output, the same call resumes the work.

    Like KeyboardInterrupt it is no Exception, so a simulator's own handlers let it pass.
    """
