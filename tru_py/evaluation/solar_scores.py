"""Scoring a predictor on the solar probes, under both tie rules."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from tru_py.core.aliases import Array
from tru_py.core.model import Model
from tru_py.evaluation.solar import AMBIGUOUS, Sentence
from tru_py.metrics.ranking import mean_ranks, mrr
from tru_py.reference.forward import Forward
from tru_py.tokenizing.tokenizer import tokenizer_for

Predictor = Callable[[Sentence], Array]  # the score of each candidate word after a prompt


@dataclass(frozen=True)
class Ranked:
    """An MRR under each tie rule."""

    mean_rank: float
    best_rank: float  # upstream's: 1 + the strictly higher scores, so a row of ties is perfect


def unigram(sentences: Sequence[Sentence], words: Sequence[str]) -> Predictor:
    counts = Counter(word for sentence in sentences for word in sentence)
    return lambda _: np.array([counts[word] for word in words], float)


def bigram(sentences: Sequence[Sentence], words: Sequence[str]) -> Predictor:
    counts = Counter(sentence[at : at + 2] for sentence in sentences for at in range(len(sentence) - 1))
    return lambda prompt: np.array([counts[prompt[-1], word] for word in words], float)


def predictor(model: Model, words: Sequence[str], rotation: bool = True) -> Predictor:
    """The f64 forward on the prompt alone, which never holds the word that is asked for."""
    forward, tokenizer = Forward(model, rotation=rotation), tokenizer_for(model.vocabulary)
    candidates = tokenizer.encode(" ".join(words))
    return lambda prompt: forward.logits(tokenizer.prompt(" ".join(prompt)))[-1, candidates]


def questions(sentences: Sequence[Sentence], ambiguous: bool) -> list[Sentence]:
    """Each prompt with its answer: those of amb2, or the others."""
    asked = (sentence[:stop] for sentence in sentences for stop in range(2, len(sentence) + 1))
    return [phrase for phrase in asked if (phrase[-2] in AMBIGUOUS) == ambiguous]


def ranked(predict: Predictor, phrases: Sequence[Sentence], words: Sequence[str]) -> Ranked:
    """The MRR of each phrase's last word, over occurrences."""
    rows = {phrase: predict(phrase[:-1]) for phrase in dict.fromkeys(phrases)}
    scores = np.array([rows[phrase] for phrase in phrases])
    answers = np.array([words.index(phrase[-1]) for phrase in phrases])
    higher = np.count_nonzero(scores > scores[np.arange(len(scores)), answers, None], axis=1)
    return Ranked(mrr(mean_ranks(scores, answers)), mrr(1 + higher))


def fact_score(predict: Predictor, facts: Mapping[Sentence, set[str]], words: Sequence[str]) -> float:
    """The MRR of each fact's best true answer among the false ones, with ties at their mean rank."""
    ranks = []
    for prompt, answers in facts.items():
        scores, true = predict(prompt), np.isin(words, list(answers))
        ranks.append(mean_ranks(np.append(scores[true].max(), scores[~true])[None], np.array([0]))[0])
    return mrr(np.array(ranks))
