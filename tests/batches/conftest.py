import pytest

from tests.batches.kit import Billing


@pytest.fixture
def billing(tmp_path):
    return Billing(tmp_path)
