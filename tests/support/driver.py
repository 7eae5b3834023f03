"""The recording stand-in for the driver, from tests/driver."""

import ctypes
from types import SimpleNamespace

from support import BUILD

PATH = BUILD / "tests/libstand_in_driver.so"


class Driver:
    def __init__(self):
        self.library = ctypes.CDLL(str(PATH))
        self.library.stand_in_take_log.restype = ctypes.c_char_p
        self.library.stand_in_new_stream.restype = ctypes.c_size_t
        self.library.stand_in_set_capturing.argtypes = [ctypes.c_size_t, ctypes.c_bool]

    def __getattr__(self, name):
        return getattr(self.library, "stand_in_" + name)

    def calls(self, *names):
        """The calls of these names since the log was last read."""
        lines = (line.split() for line in self.take_log().decode().splitlines())
        return [_parse(*line) for line in lines if line[0] in names]

    def launch(self):
        """The one launch since the log was last read."""
        (launch,) = self.calls("launch")
        return launch

    def order(self):
        """Launches as ("launch", stream), and waits as (follower, leader)."""
        return [
            ("launch", call.stream) if call.name == "launch" else (call.stream, vars(call)["for"])
            for call in self.calls("launch", "wait", "synchronize")
        ]


def _parse(name, *pairs):
    call = SimpleNamespace(name=name)
    for key, text in (pair.split("=") for pair in pairs):
        if key == "parameters":
            value = [bytes.fromhex(part) for part in text.split(",")[:-1]]
        elif key == "symbol":
            value = text
        else:
            value = tuple(map(int, text.split(","))) if "," in text else int(text)
        setattr(call, key, value)
    return call


def pointer_bytes(address):
    return address.to_bytes(8, "little")
