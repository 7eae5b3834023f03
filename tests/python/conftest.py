"""These tests need no GPU: they use the real NVRTC and the stand-in for the driver."""

import os
import signal

import pytest

from support import arrays
from support.driver import PATH, Driver

os.environ["KERNLET_DRIVER"] = str(PATH)
# A background job ignores Ctrl-C, and so would the children that the tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def driver():
    stand_in = Driver()
    stand_in.set_current_device(0)
    stand_in.set_logging(True)
    stand_in.take_log()
    arrays.current_streams.clear()
    return stand_in


@pytest.fixture(params=["torch", "cupy"])
def library(request):
    return request.param


@pytest.fixture
def make(library):
    """Makes a GPU array of each library in turn."""
    return getattr(arrays, library + "_array")
