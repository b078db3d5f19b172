"""Durations, counted in buckets that each are 2% wider than the last, as in DDSketch.

A histogram is one large integer with 64 bits for each bucket's count. So adding two merges them,
and subtracting takes one back out, at a cost that does not depend on how much they count.
"""

import struct
import zlib
from bisect import bisect_left
from itertools import accumulate
from math import ceil, log

Histogram = int

BUCKETS = 1400  # The last bucket holds every duration from about 35 years up.

_GROWTH = 1.02
_BITS = 64
_SIGN_BITS = sum(1 << (_BITS * (bucket + 1) - 1) for bucket in range(BUCKETS))


def bucket_of(milliseconds: float) -> int:
    """Bucket 0 is for what rounds to no time, and bucket 1 for about a millisecond."""
    if milliseconds <= 1:
        return 0 if milliseconds < 0.5 else 1
    bucket = round(log(milliseconds, _GROWTH)) + 1
    return bucket if bucket < BUCKETS else BUCKETS - 1


def milliseconds_of(bucket: int) -> float:
    """The middle of the bucket, which is within 1% of all that it holds."""
    return _GROWTH ** (bucket - 1) if bucket else 0.0


def holding(bucket: int, times: int = 1) -> Histogram:
    return times << (_BITS * bucket)


def is_valid(histogram: Histogram) -> bool:
    """A histogram is invalid if more was subtracted from a bucket than the bucket held."""
    return histogram >= 0 and not histogram & _SIGN_BITS


def counts_of(histogram: Histogram) -> tuple[int, ...]:
    """The number of durations in each bucket."""
    data = _as_bytes(histogram)
    return struct.unpack(f"<{len(data) // 8}Q", data)


def median(histogram: Histogram) -> float | None:
    totals = list(accumulate(counts_of(histogram)))
    if not totals:
        return None
    middle = ((totals[-1] + 1) // 2, totals[-1] // 2 + 1)
    return _rounded(sum(milliseconds_of(bisect_left(totals, rank)) for rank in middle) / 2)


def percentile(histogram: Histogram, percent: float) -> float | None:
    """The percentile in milliseconds, by the nearest-rank method."""
    totals = list(accumulate(counts_of(histogram)))
    if not totals:
        return None
    return _rounded(milliseconds_of(bisect_left(totals, ceil(totals[-1] * percent / 100))))


def pack(histogram: Histogram) -> bytes:
    return zlib.compress(_as_bytes(histogram), 1) if histogram else b""


def unpack(stored: bytes) -> Histogram:
    return int.from_bytes(zlib.decompress(stored), "little") if stored else 0


def _as_bytes(histogram: Histogram) -> bytes:
    return histogram.to_bytes(ceil(histogram.bit_length() / _BITS) * 8, "little")


def _rounded(milliseconds: float) -> float:
    """More digits would claim a precision that the buckets lack."""
    return float(f"{milliseconds:.3g}")
