"""Sends every attempt that an app makes at a model to a Toolvitals server. Start with `toolvitals.init()`."""

from toolvitals.chains import Chain, chain, current_chain
from toolvitals.labels import context
from toolvitals.manual import record
from toolvitals.sender import flush
from toolvitals.start import init

__all__ = ["Chain", "chain", "context", "current_chain", "flush", "init", "record"]
