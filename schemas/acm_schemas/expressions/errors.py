"""The errors of evaluation. No message quotes a value, since values may be sensitive."""

from acm_schemas.diagnostics import AcmError


class ExpressionError(AcmError):
    """An expression or template could not be read or evaluated."""


def syntax_error(message: str, hint: str) -> AcmError:
    return ExpressionError.of("expression-syntax", message, hint)


def type_error(message: str, hint: str = "Convert with Number() or String(), or give a default with ??.") -> AcmError:
    return ExpressionError.of("type-mismatch", message, hint)


def value_error(message: str, hint: str = "Test the value first, with && or ?:.") -> AcmError:
    return ExpressionError.of("bad-value", message, hint)
