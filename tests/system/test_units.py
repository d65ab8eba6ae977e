"""Runs the unit tests of tests/unit, built with ASan and UBSan."""

import pytest

from harness import BUILD, ROOT

NAMES = sorted(source.stem for source in (ROOT / "tests/unit").glob("*_test.c"))


@pytest.mark.parametrize("name", NAMES)
def test_unit(box, name):
    test = BUILD.parent / "sanitized/tests/unit" / name
    result = box.call(test, status=None, env={"srcdir": str(ROOT)})
    assert result.returncode == 0 and "PASSED" in result.stderr, result.stdout + result.stderr
