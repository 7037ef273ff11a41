"""The words in a field's name, from which a preview or a review guesses what the field holds."""

import re

_WORD = re.compile(r"[A-Z]+s?(?![a-z])|[A-Za-z][a-z]*")


def words_in(name: str) -> list[str]:
    """`orderIDs`, `order_ids` and `OrderIds` all give `order` and `ids`."""
    return [word.lower() for word in _WORD.findall(name)]
