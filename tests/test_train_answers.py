import json

import numpy as np
import pytest
from short_runs import shrink_presets, write_questions

import tru_py
from tru_py import TruError
from tru_py.core.holdback import split_corpus
from tru_py.reading.request import Reading
from tru_py.reading.sources.paths import expand
from tru_py.tokenizing.tokenizer import tokenizer_for
from tru_py.training.answers import grade
from tru_py.training.batches import UNSCORED, training_batch
from tru_py.training.datasets import DataRequest, pair_dataset
from tru_py.training.pairs import Pair, read_pairs


def test_fine_tuning_learns_the_format(tmp_path, monkeypatch):
    shrink_presets(monkeypatch)
    questions, model = write_questions(tmp_path / "train.jsonl", 0), tmp_path / "model.gguf"
    unseen = write_questions(tmp_path / "test.jsonl", 1, count=20)
    before = tru_py.train(questions, tmp_path / "fresh.gguf", sft=True, steps=0, tokenizer="word")
    assert before.answers.compliance == 0
    run = tru_py.train(questions, model, sft=True, steps=90, init=before.output)
    assert run.score.value < 1.5, "the prompts are noise, so only a loss on the answers can be this low"
    records = [json.loads(line) for line in unseen.read_text().splitlines()]
    replies = [tru_py.generate(model, record["question"], temperature=0).text for record in records]
    right = [
        reply.split() == record["answer"].split() for reply, record in zip(replies, records, strict=True)
    ]
    answers = tru_py.score_answers(model, unseen)
    assert (run.answers.compliance, answers.compliance) == (1, 1) and answers.accuracy == np.mean(right) > 0


def test_only_answers_are_scored_and_validation_is_the_held_back_part(tmp_path):
    questions = write_questions(tmp_path / "train.jsonl", 0)
    with questions.open("a") as file:
        file.write(
            json.dumps({"question": "long " * 40, "answer": "a"}) + '\n{"question": "q", "answer": ""}'
        )
    dataset = pair_dataset(DataRequest([questions], None, Reading(), tmp_path / "out", 36, None))
    tokenizer = tokenizer_for(dataset.corpus.vocabulary)
    for row in training_batch(dataset.train, 8, 0, 0).targets:
        scored = row[row != UNSCORED]
        assert tokenizer.decode(scored)[:-1] == "\nso\n#### " and scored[-1] == tokenizer.vocabulary.end
    rest, held = (tokenizer.decode(part.ids) for part in split_corpus(dataset.read.data))
    taught = {tokenizer.decode(example.ids) for example in dataset.train.items}
    assert len(taught) + len(dataset.valid_pairs) == 300 and "left out 2 records" in dataset.read.notes[-1]
    for pair in dataset.valid_pairs:
        assert pair.prompt in held and pair.prompt not in rest + tokenizer.decode(dataset.corpus.ids)
        assert f"{pair.prompt}\n{pair.answer}" not in taught


@pytest.mark.parametrize(
    ("text", "fields"),
    [
        ('{"Question": "2+2?", "Answer": "four\\r\\n"}\r\n\r\n', None),
        ('[\n{"instruction": "2+2?", "input": "", "output": "four"}\n]', None),
        (
            '{"messages": [{"role": "user", "content": "2+2?"}, {"role": "assistant", "content": "four"}]}',
            None,
        ),
        ('{"reply": "four", "ask": "2+2?"}', "ask,reply"),
    ],
)
def test_records_are_read_as_people_save_them(tmp_path, text, fields):
    (tmp_path / "records.json").write_text(text, encoding="utf-16", newline="")
    assert read_pairs(expand([tmp_path], Reading()), Reading(text_field=fields)) == [Pair("2+2?", "four")]


def test_a_record_without_an_answer_field_is_named(tmp_path):
    (tmp_path / "records.jsonl").write_text('{"question": "a", "answer": "b"}\n{"question": "c"}')
    with pytest.raises(TruError, match="line 2: --sft needs a prompt and an answer"):
        read_pairs(expand([tmp_path], Reading()), Reading())


def test_grading():
    truths = ["x\n#### 1,000", "#### 0", "#### 3", "#### 3", "#### 5"]
    graded = grade(["#### 1000.0\n", "#### 0", "#### 4", "#### 3 apples", None], truths)
    np.testing.assert_allclose([graded.compliance, graded.accuracy, graded.commonest_answer], [0.6, 0.4, 0.4])
    graded = grade([" yes\n", "no", None], ["yes", "yes", "no"])
    assert (graded.format, graded.compliance, graded.accuracy) == ("the end token", 2 / 3, 1 / 3)
