"""The host's side of ROCm's hostcalls, by which a kernel prints.

A wave takes a packet from the free stack, fills in a slot for each active lane, pushes the packet
on the ready stack, and rings the doorbell. It then spins until the host clears the packet's flag.
"""

import re
import struct
from collections.abc import Callable, Iterator
from itertools import count

import numpy as np

from waveproof.specs.errors import Error, Unsupported
from waveproof.verify.sim.memory import GlobalMemory

Printer = Callable[[str, bool], None]  # takes a text, and whether it is for standard error

_PACKETS = 2048  # more than a batch has waves. The first is not used, since 0 ends a stack.
_SLOTS, _SLOT_WORDS = 64, 8
_CONTROL = np.dtype(
    [(name, "<u8") for name in ("headers", "payloads", "doorbell", "free", "ready", "index_mask")]
)
_HEADER = np.dtype([("next", "<u8"), ("lanes", "<u8"), ("service", "<u4"), ("is_ready", "<u4")])
_SIGNAL_SIZE = 64  # with no mailbox in it, a wave sends no interrupt
_PRINTF = 2

# The first word of a slot describes a part of a message, and the others are that part.
_BEGINS, _ENDS, _LENGTH_SHIFT, _ID_SHIFT = 1, 2, 5, 8

_CONVERSION = re.compile(r"%([-+ #0]*\d*(?:\.\d*)?)(hh|h|ll|l|j|z|t|)([diuoxXcfFeEgGaAsp%])")
_INTEGER_BITS = {"hh": 8, "h": 16, "": 32}


class Hostcalls:
    """Maps the buffer, whose `address` is a hidden argument, and serves each call at once."""

    def __init__(self, memory: GlobalMemory, printer: Printer) -> None:
        self._printer = printer
        self._messages: dict[int, list[int]] = {}
        self._ids = count(1)
        self._control = control = np.zeros(1, _CONTROL)
        self._headers = np.zeros(_PACKETS, _HEADER)
        self._payloads = np.zeros((_PACKETS, _SLOTS, _SLOT_WORDS), "<u8")
        self._headers["next"][1:] = np.arange(_PACKETS - 1)
        control["free"] = control["index_mask"] = _PACKETS - 1
        self.address = memory.map("the hostcall buffer", control.view(np.uint8))
        for name, array in (("headers", self._headers), ("payloads", self._payloads)):
            control[name] = memory.map(f"the hostcall {name}", array.reshape(-1).view(np.uint8))
        control["doorbell"] = memory.map("the hostcall doorbell", bytes(_SIGNAL_SIZE))
        memory.regions[-1].after_write = self._serve
        self.extent = range(self.address, memory.regions[-1].start + _SIGNAL_SIZE)

    def _serve(self) -> None:
        ready: list[int] = []
        link = int(self._control["ready"][0])
        self._control["ready"] = 0
        while link:
            if len(ready) == _PACKETS:
                raise Error("the hostcall packets that are ready form a ring")
            ready.append(link % _PACKETS)
            link = int(self._headers["next"][ready[-1]])
        for packet in reversed(ready):
            header = self._headers[packet]
            if header["service"] != _PRINTF:
                raise Unsupported(f"hostcall service {header['service']} is not modelled")
            for lane, slot in enumerate(self._payloads[packet]):
                if int(header["lanes"]) >> lane & 1:
                    slot[0] = self._take_part(*slot.tolist())
            header["is_ready"] = 0

    def _take_part(self, descriptor: int, *words: int) -> int:
        """The answer is the descriptor for the next part, or at the end what `printf` returns."""
        number = next(self._ids) if descriptor & _BEGINS else descriptor >> _ID_SHIFT
        message = self._messages.setdefault(number, [])
        message += words[: descriptor >> _LENGTH_SHIFT & 7]
        if not descriptor & _ENDS:
            return number << _ID_SHIFT
        rest = iter(self._messages.pop(number))
        is_error = bool(next(rest, 0) & 1)
        text = _CONVERSION.sub(lambda found: _converted(found, rest), _string(rest))
        self._printer(text, is_error)
        return len(text.encode())


def _string(words: Iterator[int]) -> str:
    data = b""
    for word in words:
        part, end, _ = word.to_bytes(8, "little").partition(b"\0")
        data += part
        if end:
            break
    return data.decode(errors="replace")


def _converted(conversion: re.Match[str], words: Iterator[int]) -> str:
    """A string is sent whole, and any other argument as one word."""
    options, length, kind = conversion.groups()
    if kind in "%s":
        return "%" if kind == "%" else f"%{options}s" % _string(words)
    word, bits = next(words, 0), _INTEGER_BITS.get(length, 64)
    if kind == "p":
        return f"{word:#x}"
    if kind in "diuoxXc":
        number = word % (1 << (8 if kind == "c" else bits))
        is_negative = kind in "di" and number >> bits - 1
        return f"%{options}{kind}" % (number - (is_negative << bits))
    (value,) = struct.unpack("<d", word.to_bytes(8, "little"))
    return float.hex(value) if kind in "aA" else f"%{options}{kind}" % value
