"""`--runtime`: does the installed llama.cpp read and run the file as the reference does?"""

from itertools import zip_longest

import numpy as np

from tru_py.certification.behaviour import prompt_of
from tru_py.certification.probes import phrases_of
from tru_py.certification.report import Check, at_most, not_applicable
from tru_py.certification.structure import Subject
from tru_py.core.aliases import PathLike
from tru_py.core.progress import stage
from tru_py.reference.forward import Forward
from tru_py.runtime import llama_cpp
from tru_py.tokenizing.tokenizer import tokenizer_for

F32_BOUND = 1e-3  # on any logit
ROUNDED_BOUND = 0.1  # on the mean gap, in spreads; llama.cpp rounds activations to the weights' type
_LOGITS = 2**25  # a huge vocabulary gets a shorter prompt
_AWKWARD = " <unk> naïve 你好 \n\n 3.14"


def _ids(subject: Subject, path: PathLike) -> Check:
    tokenizer = tokenizer_for(subject.model.vocabulary)
    texts = [tokenizer.decode(phrase) for phrase in phrases_of(subject.certificate.probes)]
    if tokenizer.vocabulary.is_of_nodes:  # llama.cpp knows nodes by their escaped names, or by aliases
        texts = [
            " ".join(tokenizer.vocabulary.tokens[i][1:] for i in probe.context)
            for probe in subject.certificate.probes
        ]
    text = " ".join(texts) + _AWKWARD * (subject.certificate.input.format == "text")
    ours, (theirs,) = tokenizer.encode(text), llama_cpp.token_ids(path, [text])
    differing = sum(one != other for one, other in zip_longest(ours.tolist(), theirs.tolist()))
    note = f"ids that differ, of {len(ours):,}; llama.cpp {llama_cpp.version()}"
    return at_most("runtime ids", differing, 0, note)


def _logits(subject: Subject, path: PathLike) -> list[Check]:
    prompt = prompt_of(subject)[: max(4, _LOGITS // len(subject.model.embedding))]
    reference = Forward(subject.model).logits(prompt)
    checks = []
    if all(tensor.kind.name == "F32" for tensor in subject.container.tensors.values()):
        gap = np.abs(llama_cpp.logits(path, [prompt], exact=True)[0] - reference).max()
        checks.append(
            at_most("runtime logits", gap, F32_BOUND, f"largest gap on {len(prompt)} tokens, f32 cache")
        )
    for name, stepwise in (("batched", False), ("stepwise", True)):
        gaps = llama_cpp.logits(path, [prompt], stepwise=stepwise)[0] - reference
        share = gaps.std(axis=1).mean() / max(reference.std(axis=1).mean(), 1e-30)
        note = "typical gap over the logits' spread, at default settings"
        checks.append(at_most(f"runtime {name}", share, ROUNDED_BOUND, note))
    return checks


def agreement(subject: Subject, path: PathLike) -> list[Check]:
    if subject.model.is_clifford:
        return [not_applicable("runtime", "llama.cpp refuses Clifford attention")]
    with stage("llama.cpp"):
        return [_ids(subject, path), *_logits(subject, path)]
