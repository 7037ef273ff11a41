"""The local engine's tests of late results and hung reads, with this folder's bench."""

from tests.runtime.test_late import *  # noqa: F403
