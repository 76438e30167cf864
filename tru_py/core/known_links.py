"""The links that a graph's model was compiled from, kept in its file so that they can be left out later.

They are one text entry beside the nodes' names: the gaps between the sorted values of source · tokens +
target, as eight planes of bytes, deflated, in Base64.
"""

import base64
import zlib

import numpy as np

from tru_py.core.aliases import Array
from tru_py.core.errors import TruError
from tru_py.core.links import Links
from tru_py.core.vocabulary import Vocabulary

KEY = "tokenizer.tru.links"
LAST_TIME = "tokenizer.tru.last_time"  # of those links, as text, since a GGUF's floats are f32 here
MAX_LINKS = 100_000_000


def with_known_links(vocabulary: Vocabulary, sources: Array, targets: Array) -> Vocabulary:
    gaps = np.diff(np.sort(sources.astype(np.int64) * vocabulary.nodes.stop + targets), prepend=0)
    planes = gaps[gaps > 0].astype("<i8").view(np.uint8).reshape(-1, 8).T
    packed = base64.b64encode(zlib.compress(planes.tobytes(), 1)).decode()
    return vocabulary.with_entries({KEY: packed})


def with_last_time(vocabulary: Vocabulary, time: float) -> Vocabulary:
    return vocabulary.with_entries({LAST_TIME: repr(float(time))})


def last_time(vocabulary: Vocabulary) -> float | None:
    try:
        return float(vocabulary.entries[LAST_TIME]) if LAST_TIME in vocabulary.entries else None
    except (TypeError, ValueError) as error:
        raise TruError(f"the model's entry {LAST_TIME} is unusable") from error


def known_links(vocabulary: Vocabulary) -> Links:
    """Each distinct link once, with no weights or times."""
    tokens = vocabulary.nodes.stop
    try:
        inflater = zlib.decompressobj()
        planes = inflater.decompress(base64.b64decode(vocabulary.entries[KEY]), 8 * min(MAX_LINKS, tokens**2))
        keys = np.cumsum(np.frombuffer(planes, np.uint8).reshape(8, -1).T.copy().view("<i8"))
        if not inflater.eof or not ((keys >= 0) & (keys < tokens**2)).all():
            raise ValueError
    except (KeyError, TypeError, ValueError, zlib.error) as error:
        raise TruError(f"the model's entry {KEY} is missing or unusable") from error
    return Links(vocabulary, keys // tokens, keys % tokens, np.ones(len(keys)))
