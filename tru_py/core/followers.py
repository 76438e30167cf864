"""What followed the frequent tokens of an input, which a model's confidence is held against."""

from dataclasses import dataclass

FREQUENT = 50  # uses of a token; a follower with a true share of 0.2 then goes unseen once in 70,000 times
MAX_FREQUENT = 2048  # the commonest such tokens get a record
MOST_UNSEEN = 0.2  # the probability that a token may have after one that it never followed
RECORD_BYTES = 100  # of one token's record in a certificate, at most


@dataclass(frozen=True)
class Followers:
    """The record holds the commonest followers, and those that the model ranks highest."""

    token: int
    uses: int
    counts: dict[int, int]
