"""Later passes report on what is sound in a faulty script."""

import pytest

from tests.compiler.test_lowering import refusals


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (
            "sya('x')\nsell(1)\nfor x in each(page().items):\n    put(x.idd)\n    put(x.id)\n    break\n"
            "with options(retry=0):\n    get(1)",
            [
                ("unknown-tool", 1),
                ("missing-supplier", 2),
                ("unknown-field", 4),
                ("shared-state", 6),
                ("bad-option", 7),
            ],
        ),
        ("import os\nsell(1)\nreturn", [("unsupported-construct", 1), ("missing-supplier", 2), ("script-syntax", 3)]),
        ("found = asess(1)\nassert found.kind != 'used' and found.n < 4\nsell(1)", [("unknown-tool", 1)]),
        ("a = assess(1)\nif a.kind == 'used' or a.nn > 3:\n    raise ValueError\nsell(1)", [("unknown-field", 2)]),
        (
            "def vet(i):\n    a = assess(i)\n    assert a.kind != 'used' and a.n < 4\nvet(j=1)\nsell(1)",
            [("missing-argument", 4), ("unknown-argument", 4)],
        ),
        ("n = 0\nn = get(1).nn\nif n > 1:\n    put(n)", [("unknown-field", 2)]),
    ],
)
def test_the_faults_of_all_passes_come_at_once_and_none_follows_from_another(source, expected):
    assert [(fault.code, fault.line) for fault in refusals(source)] == expected
