"""tru's tokenizers, alone and beside llama.cpp's."""

import random

import numpy as np
import pytest
import tokenizers
from hypothesis import given
from hypothesis import strategies as st
from prose import prose, random_file, read, saved, stories
from tokenizers.pre_tokenizers import ByteLevel, Digits, Sequence, Split, Whitespace

import tru_py
from tru_py.core.errors import TruError
from tru_py.runtime import llama_cpp
from tru_py.tokenizing import words
from tru_py.tokenizing.bpe import SPLITS
from tru_py.tokenizing.cuts import cut
from tru_py.tokenizing.learning import vocabulary_size
from tru_py.tokenizing.repeats import encode_repeats
from tru_py.tokenizing.tokenizer import tokenizer_for

NODES = ["<unk>", "<s>", "</s>", "<0x0A>", "a b", "a▁b", "a␣b", "a\tb", "␛0009", "007", "7", "NA", "é\n"]
BITS = [
    *(
        "Ada",
        "the",
        "kite",
        "kites",
        "Zoë",
        "zzz",
        "12345",
        "didn't",
        "'S",
        ",",
        ".",
        "😀",
        "中文",
        "▁",
        "7",
        "71",
    ),
    *(" ", " ", " ", "  ", "\n", "\n\n", "\r\n", "\t", "\xa0", "\u3000", "a␣b"),
    *("<unk>", "<s>", "</s>", "<|endoftext|>", "<|endoftext|>\n"),
]
TEXTS = [prose(20, seed=1), "", " ", "\n", "<unk> <unk>", "zzz zzz\nzzz"]
TEXTS += ["".join(random.Random(seed).choices(BITS, k=12)) for seed in range(300)]
PRE_TOKENIZERS = {
    "gpt-2": ByteLevel(add_prefix_space=False),
    "smollm": Sequence([Digits(individual_digits=True), ByteLevel(add_prefix_space=False)]),
    **{
        name: Sequence([Split(tokenizers.Regex(SPLITS[name]), "isolated"), ByteLevel(False, use_regex=False)])
        for name in ("llama-bpe", "qwen2")
    },
}


def foreign(path, pre_tokenizer):
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizer
    trainer = tokenizers.trainers.BpeTrainer(
        vocab_size=600,
        special_tokens=["<s>", "</s>"],
        initial_alphabet=ByteLevel.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator([*stories(40), *TEXTS[1:]], trainer)
    tokenizer.save(str(path))
    return tokenizer


def assert_llama_cpp_agrees(vocabulary, folder):
    path = random_file(folder / "model.gguf", vocabulary)
    tokenizer = tokenizer_for(tru_py.load(path).vocabulary)
    # llama.cpp reads the text between two control tokens on its own, so one run does for all.
    start, end = (vocabulary.tokens[token] for token in (vocabulary.start, vocabulary.end))
    between = vocabulary.end if end.startswith(start) else vocabulary.start
    [ids] = llama_cpp.token_ids(path, [vocabulary.tokens[between].join(TEXTS)])
    for text in TEXTS:
        ours = tokenizer.encode(text).tolist()
        assert ours == ids[: len(ours)].tolist(), repr(text)
        assert ids[len(ours) : len(ours) + 1].tolist() in ([], [between]), repr(text)
        ids = ids[len(ours) + 1 :]
    return tokenizer


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    return saved(tmp_path_factory.mktemp("corpus") / "a.txt", prose(60) + "a <unk> b </s>\n")


@pytest.fixture(scope="module")
def bpe(corpus):
    return tokenizer_for(read(corpus).data.vocabulary)


@pytest.mark.parametrize("name", ["bpe", "word"])
@pytest.mark.parametrize("text", [prose(60), "".join(stories(60)), "x"], ids=["marks", "plain", "tiny"])
def test_llama_cpp_gives_the_same_ids(name, text, tmp_path):
    vocabulary = read(saved(tmp_path / "a.txt", text), tokenizer=name).data.vocabulary
    assert assert_llama_cpp_agrees(vocabulary, tmp_path).prompt("Ada")[0] == vocabulary.start


@pytest.mark.parametrize("name", ["bpe", "word"])
def test_llama_perplexity_reads_a_file_as_tru_compiled_it(name, corpus, tmp_path):
    data = read(corpus, tokenizer=name).data
    path = random_file(tmp_path / "model.gguf", data.vocabulary)
    [ids] = llama_cpp.token_ids(path, [corpus.read_text("utf-8")], special=False)
    assert ids.tolist() == data.ids[:-1].tolist()
    assert np.count_nonzero(ids == data.vocabulary.end) == 59


def test_gpt2(corpus, tmp_path):
    tokenizer = assert_llama_cpp_agrees(read(corpus, tokenizer="gpt2").data.vocabulary, tmp_path)
    assert tokenizer.prompt("Hello world<|endoftext|>").tolist() == [15496, 995, 50256]


@pytest.mark.parametrize("split", PRE_TOKENIZERS)
def test_a_tokenizer_json_keeps_its_ids(split, corpus, tmp_path):
    original = foreign(path := tmp_path / "tokenizer.json", PRE_TOKENIZERS[split])
    vocabulary = read(corpus, tokenizer=str(path)).data.vocabulary
    assert (vocabulary.entries["tokenizer.ggml.pre"], vocabulary.end) == (split, 1)
    tokenizer = assert_llama_cpp_agrees(vocabulary, tmp_path)
    assert [tokenizer.encode(text).tolist() for text in TEXTS] == [
        original.encode(text).ids for text in TEXTS
    ]


def test_a_gguf_lends_every_entry(corpus, bpe, tmp_path):
    lender = random_file(tmp_path / "lender.gguf", bpe.vocabulary)
    tru_py.compile(saved(tmp_path / "b.txt", "other text"), tmp_path / "b.gguf", tokenizer=lender)
    np.testing.assert_equal(tru_py.load(tmp_path / "b.gguf").vocabulary.entries, bpe.vocabulary.entries)


def test_an_unusable_tokenizer_is_refused(corpus, tmp_path):
    foreign(tmp_path / "words.json", Whitespace())
    foreign(tmp_path / "spaced.json", ByteLevel(add_prefix_space=True))
    random_file(tmp_path / "nodes.gguf", words.node_vocabulary(NODES))
    saved(tmp_path / "broken.json", '{"model": ')
    for name, message in {
        "words.json": "not a byte-level BPE",
        "nodes.gguf": "not a byte-level BPE",
        "spaced.json": "adds a space",
        "broken.json": "neither a GGUF nor a tokenizer.json",
        "missing": "must be bpe, word, gpt2",
    }.items():
        with pytest.raises(TruError, match=message):
            read(corpus, tokenizer=str(tmp_path / name))


@pytest.mark.parametrize("aliased", [False, True])
def test_nodes_are_distinct_tokens_shown_as_typed(aliased, tmp_path, monkeypatch):
    if aliased:
        monkeypatch.setattr(words, "MAX_NAME_CHARACTERS", 10)
    path = random_file(tmp_path / "model.gguf", words.node_vocabulary(NODES))
    vocabulary = tru_py.load(path).vocabulary
    tokenizer, ids = tokenizer_for(vocabulary), list(range(words.FIRST_WORD, len(vocabulary)))
    assert words.node_names(vocabulary) == list(map(tokenizer.label, ids)) == NODES
    assert tokenizer.encode(" ".join(map(words.escape_name, NODES))).tolist() == ids
    typed = [f"n{index}" for index in range(len(NODES))] if aliased else map(words.escape_name, NODES)
    assert llama_cpp.token_ids(path, [" ".join(typed)])[0].tolist() == ids
    if not aliased:
        assert_llama_cpp_agrees(vocabulary, tmp_path)


@given(st.lists(st.text(min_size=1) | st.text("␛␣▁ 0a\n", min_size=1), unique=True))
def test_any_names_come_back(names):
    vocabulary = words.node_vocabulary(names)
    assert len(set(vocabulary.tokens)) == len(vocabulary)
    assert words.node_names(vocabulary) == names


@given(st.text())
def test_bpe_loses_nothing(bpe, text):
    assert bpe.decode(bpe.encode(text)) == text


@given(
    st.lists(st.sampled_from([bit for bit in BITS if "<|" not in bit]), min_size=1, max_size=80).map("".join)
)
def test_encoding_repeats_once_changes_nothing(bpe, text):
    sizes = np.array([len(bpe.piece(token)) for token in range(len(bpe.vocabulary))])
    found = encode_repeats(lambda data: bpe.encode(data.decode()), sizes, text.encode())
    assert found.tolist() == bpe.encode(text).tolist()


@given(st.text("ab \n中", max_size=200), st.integers(1, 30))
def test_shards_depend_on_the_content_alone(text, block):
    data = text.encode()
    shards = list(cut([data], 8))
    assert list(cut((data[at : at + block] for at in range(0, len(data), block)), 8)) == shards
    assert "".join(shard.decode() for shard in shards) == text
    assert all(0 < len(shard) <= 16 for shard in shards)


def test_the_vocabulary_grows_with_the_corpus_up_to_a_cap():
    sizes = [vocabulary_size(10**power) for power in range(12)]
    assert sizes == sorted(sizes)
    assert 256 < sizes[0] < sizes[6] < sizes[-2] == sizes[-1]


def test_near_matches_are_found_among_many_names():
    assert words.near_matches("new yrok", [*map(str, range(60_000)), "New York"]) == ["New York"]
