"""Next-word and next-character prediction."""

import unicodedata

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jnn
from jnn.data import text as texts
from jnn.data.text import Vocabulary, split


def story(sentences, seed):
    """Each sentence is "кот ест рыбу." or "пёс грызёт кость.", the first three times in four."""
    chosen = np.random.default_rng(seed).random(sentences) < 0.75
    return " ".join(np.where(chosen, "Кот ест рыбу.", "Пёс грызёт кость."))


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("text") / "story.txt"
    path.write_text(story(600, 0), "utf-8-sig")
    return jnn.learn_text(path, hidden=16, dropout=0.0, epochs=30)


def test_perplexity_nears_the_sources_own(model):
    entropy = -(0.75 * np.log(0.75) + 0.25 * np.log(0.25)) / 4
    assert model.perplexity(story(500, 1)) == pytest.approx(np.exp(entropy), rel=0.03)
    assert len(model.vocabulary.tokens) == 8


def test_perplexity_in_chunks_is_that_of_the_whole_run(model):
    text = story(80, 2) + " незнакомец ест"
    tokens = model.vocabulary.encode(text)
    assert tokens[-2] == 0
    chances = model.fit.predict_proba([tokens[:-1]])[0][np.arange(len(tokens) - 1), tokens[1:]]
    assert model.perplexity(text) == pytest.approx(np.exp(-np.log(chances).mean()), rel=1e-4)


def test_the_likeliest_words_come_first(model):
    assert model.likeliest("пёс", 1)[0][0] == "грызёт"
    words, chances = zip(*model.likeliest("Кот ест рыбу.", 2), strict=True)
    assert words == ("кот", "пёс")
    np.testing.assert_allclose(chances, [0.75, 0.25], atol=0.08)
    for prompt in ("", "никогда не виданные слова"):
        assert len(model.likeliest(prompt, 100)) == 7


def test_samples_follow_the_model(model):
    assert model.sample("кот ест", 6, temperature=0) == "рыбу. кот ест рыбу."
    words = split(model.sample("кот", 4000, key=1), "word")
    assert len(words) == 4000
    assert words.count("пёс") / 1000 == pytest.approx(0.25, abs=0.08)
    assert words[127:131] in (["кот", "ест", "рыбу", "."], ["пёс", "грызёт", "кость", "."])
    assert "unknown" not in model.sample(length=200, temperature=100)
    assert model.sample(key=1) == model.sample(key=1) != model.sample(key=2)


def test_a_language_model_saves(model, tmp_path):
    jnn.save(tmp_path / "words.jnn", model)
    assert jnn.load(tmp_path / "words.jnn").sample("пёс") == model.sample("пёс")


def test_characters_are_learnt_without_validation():
    settings = {"cell": "simple", "hidden": 8, "dropout": 0, "validation": None}
    model = jnn.learn_text(text="猫が魚を食べる\n" * 40, level="character", **settings)
    assert model.sample("猫", 9, temperature=0) == "が魚を食べる\n猫が"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("‘Don’t,’ said\r\nALICE--twice", "‘ don't , ' said alice - - twice"),
        ("नमस्ते दुनिया।", "नमस्ते दुनिया ।"),
        ("مَرْحَبًا بالعالم؟", "مَرْحَبًا بالعالم ؟"),
        ("我爱JAX。", "我 爱 jax 。"),
        ("안녕 세상", "안녕 세상"),
        ("กินข้าว", "กิ น ข้ า ว"),
        (unicodedata.normalize("NFD", "Café"), "café"),
    ],
)
def test_words_are_found_in_any_script(text, words):
    assert split(text, "word") == words.split()


@given(st.text(st.characters(exclude_characters="\0\r’", exclude_categories=["Cs"])))
def test_splitting_loses_nothing_but_spaces_and_case(text):
    text = unicodedata.normalize("NFC", text)
    assert "".join("".join(split(text, "word")).split()) == "".join(text.lower().split())
    vocabulary = Vocabulary.learn(text, "character", 1, 1000)
    assert vocabulary.decode(vocabulary.encode(text)) == text


def test_rare_words_become_the_unknown_one():
    words = split("a b a c b a d", "word")
    assert Vocabulary.learn(words, "word", 2, 10).numbers(words).tolist() == [1, 2, 1, 0, 2, 1, 0]
    assert Vocabulary.learn(words, "word", 1, 2).tokens == ("<unknown>", "a")


def test_a_file_is_read_in_its_encoding_or_refused(tmp_path, monkeypatch):
    path = tmp_path / "old.txt"
    path.write_text("café", "cp1252")
    assert texts.read_text(path, "cp1252") == "café"
    with pytest.raises(ValueError, match=r"old\.txt.*encoding="):
        jnn.learn_text(path)
    monkeypatch.setattr(texts, "MAX_BYTES", 3)
    with pytest.raises(ValueError, match="over the limit"):
        jnn.learn_text(path)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({}, "either the path"),
        ({"path": "Once upon\na time"}, "use text="),
        ({"text": ""}, "too short"),
        ({"text": b"bytes"}, "must be a string"),
        ({"text": "a\0b"}, "NUL"),
        ({"text": " ".join(map(str, range(50)))}, "min_count=2"),
        ({"text": "a b", "level": "line"}, "level"),
        ({"text": "a b", "encoding": "utf-8"}, "encoding is for a file"),
    ],
)
def test_bad_input_is_refused(settings, message):
    with pytest.raises(ValueError, match=message):
        jnn.learn_text(**settings)
