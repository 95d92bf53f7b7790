"""What a tool's result says about its execution. It has no dependencies, so the plain SDK uses it too.

Only the way that a result begins, or the keys at its top, can make it an error. Data may say anything further in.
"""

from .grouping import fold
from .objects import WRAPPERS, unwrap, without_own_name
from .reading import read_result, withheld_error
from .texts import DECLINED, UNTYPED, ResultError, blames

__all__ = [
    "DECLINED",
    "UNTYPED",
    "WRAPPERS",
    "ResultError",
    "blames",
    "fold",
    "read_result",
    "unwrap",
    "withheld_error",
    "without_own_name",
]
