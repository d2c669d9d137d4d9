"""The operators on strings, against ONNX Runtime and Python's own strings."""

import itertools
import re

import numpy as np
import pytest
from harness import TenonError, assert_same, check, node_model, run_reference, run_tenon


def strings(values):
    return np.array(values, object)


@pytest.mark.parametrize("shapes", [((), ()), ((2, 1, 3), (4, 1)), ((3,), ()), ((0, 2), (2,))])
def test_concat_broadcasts_as_numpy_does(rng, shapes):
    a, b = (strings(rng.choice(["", "a", "bc", "猫"], shape)) for shape in shapes)
    assert_same(run_tenon(*node_model("StringConcat", [a, b], dynamic=True)), [strings(a + b)])


def test_concat_keeps_a_nul_inside_a_string():
    a, b = strings(["a\0b"]), strings(["\0c"])
    assert_same(run_tenon(*node_model("StringConcat", [a, b])), [strings(["a\0b\0c"])])


@pytest.mark.parametrize("delimiter", [None, "", "-", "--", "é"])
@pytest.mark.parametrize("maxsplit", [None, 0, 1])
def test_split_cuts_as_python_does(delimiter, maxsplit):
    x = strings([["a-b--c", "", "---"], [" two\t words\u2003here", "été", "-x y"]])
    attrs = {"delimiter": delimiter, "maxsplit": maxsplit}
    check(*node_model("StringSplit", [x], n_outputs=2, **attrs), oracle=run_reference)


@pytest.mark.parametrize("x", [["  a b  c  ", "  "], "a b", [[], []]])
def test_split_trims_spaces_as_onnxruntime_does(x):
    check(*node_model("StringSplit", [strings(x)], n_outputs=2, maxsplit=1))


WORDS = ["Monday", "monday", "ÉTÉ", "été", "", "Понедельник", "two words"]


@pytest.mark.parametrize(
    ("action", "change"), [("NONE", str), ("LOWER", str.lower), ("UPPER", str.upper)]
)
@pytest.mark.parametrize(
    ("is_case_sensitive", "dropped"), [(1, WORDS[1:3]), (0, WORDS[:4])], ids=["exact", "any_case"]
)
def test_normalizer_drops_stop_words_and_changes_case(action, change, is_case_sensitive, dropped):
    model, feeds = node_model(
        "StringNormalizer",
        [strings([WORDS])],
        stopwords=["monday", "ÉTÉ", "two"],
        case_change_action=action,
        is_case_sensitive=is_case_sensitive,
    )
    expected = [change(word) for word in WORDS if word not in dropped]
    assert_same(run_tenon(model, feeds), [strings([expected])])


@pytest.mark.parametrize(
    ("x", "attrs", "expected"),
    [
        (["a"], {"stopwords": ["A"]}, [""]),
        ([[]], {}, [[""]]),
        (["straße ɐ"], {"case_change_action": "UPPER"}, ["STRAßE Ɐ"]),
        (["iii"], {"case_change_action": "UPPER", "locale": "tr_TR"}, ["İİİ"]),
    ],
)
def test_normalizer_edge_cases_follow_the_specifications(x, attrs, expected):
    actual = run_tenon(*node_model("StringNormalizer", [strings(x)], **attrs))
    assert_same(actual, [strings(expected)])


SUBJECTS = ["", "a", "ab", "ab\n", "abab", "AB", "a\rb", "é", "É", "12", "١٢", "a.b", "x a", "a\0b"]


@pytest.mark.parametrize(
    "pattern",
    [
        "",
        "a|ab",
        "(ab)*?",
        "ab$",
        "a.b",
        ".",
        r"\d+",
        r"\w+",
        r"\pL+",
        "(?i)ab|é",
        r"\Qa.b",
        "[[:alpha:]]{1,2}",
        r"(?s).*\ba.*",
        r"(?P<name>a)b\n?",
        r"\W+",
        r".\b",
        "a\0b",
        r"(?m)ab\n^",
        pytest.param("|".join(f"a?{n}" for n in range(500)), id="many alternatives"),
    ],
)
def test_regex_matches_as_re2_does(pattern):
    check(*node_model("RegexFullMatch", [strings(SUBJECTS).reshape(2, -1)], pattern=pattern))


@pytest.mark.parametrize(
    "pattern",
    [
        *(r"\s", r"\S", r"\v", r"[\s]", r"[^\s]", r"[\S]", r"[^\S]", r"[\v]", r"[\s-s]"),
        *(r"[]\s]", r"[^]\s]", r"[[:digit:]\s]", r"[[:space:]]", r"[s]|\s"),
        *(r"\\s", r"\Q\s\E", r"\[?\s"),
    ],
)
def test_regex_takes_white_space_as_re2_does(pattern):
    x = strings([*" \t\n\v\f\r\x85\xa0s1]-", r"\s"])
    check(*node_model("RegexFullMatch", [x], pattern=pattern))


def test_regex_gives_an_answer_where_backtracking_would_not():
    x = strings(["a" * 200 + "b", "a" * 200])
    assert_same(run_tenon(*node_model("RegexFullMatch", [x], pattern="(a|aa)*")), [[False, True]])


@pytest.mark.parametrize(
    ("opcode", "x", "attrs", "message"),
    [
        ("RegexFullMatch", ["a"], {"pattern": "a)(b"}, re.escape("pattern 'a)(b' is not valid")),
        ("RegexFullMatch", ["aa"], {"pattern": r"(a)\1"}, re.escape(r"(a)\1")),
        ("RegexFullMatch", ["a", b"a\xff"], {"pattern": "a"}, "element 1 .* byte 1 is 0xff"),
        ("StringNormalizer", [b"\xc3"], {}, "element 0 of X is not UTF-8: byte 0 is 0xc3"),
        ("StringNormalizer", [["a"], ["b"]], {}, r"\[C\] or \[1,C\], but is string\[2,1\]"),
    ],
)
def test_bad_text_is_an_error_with_its_values(opcode, x, attrs, message):
    with pytest.raises(TenonError, match=message):
        run_tenon(*node_model(opcode, [strings(x)], **attrs))


def vectorizer(x, **attrs):
    """A node whose pool holds every other n-gram of up to three of the tokens 0 to 3."""
    levels = [list(itertools.product(range(4), repeat=n))[::2] for n in (1, 2, 3)]
    pool = [token for level in levels for gram in level for token in gram]
    n_grams = sum(map(len, levels))
    usual = {
        "mode": "TF",
        "min_gram_length": 1,
        "max_gram_length": 3,
        "max_skip_count": 0,
        "ngram_counts": [0, 2, 18],
        "ngram_indexes": list(reversed(range(n_grams))),
        "weights": [1 + i / 4 for i in range(n_grams)],
    }
    if x.dtype == object:
        usual["pool_strings"] = [str(token) for token in pool]
    else:
        usual["pool_int64s"] = pool
    return node_model("TfIdfVectorizer", [x], **(usual | attrs))


@pytest.mark.parametrize("mode", ["TF", "IDF", "TFIDF"])
@pytest.mark.parametrize(("low", "high", "skip"), [(1, 1, 3), (1, 3, 0), (1, 2, 2), (3, 3, 50)])
def test_tfidf_counts_as_onnxruntime_does(rng, mode, low, high, skip):
    attrs = {"min_gram_length": low, "max_gram_length": high, "max_skip_count": skip}
    check(*vectorizer(rng.integers(0, 5, (3, 20)), mode=mode, **attrs))


@pytest.mark.parametrize("shape", [(20,), (2, 9), (0,), (2, 0)])
def test_tfidf_takes_strings_and_int32(rng, shape):
    x = rng.integers(0, 5, shape, np.int32)
    check(*vectorizer(x))
    check(*vectorizer(x.astype(str).astype(object)))


@pytest.mark.parametrize(
    ("attrs", "message"),
    [
        ({"ngram_counts": [0, 2, 17]}, "puts the 2-grams at 2 to 17 of a pool of 114"),
        ({"ngram_counts": [0, 200]}, "puts the 1-grams at 0 to 200"),
        ({"ngram_indexes": [0, 1]}, "42 n-grams, but ngram_indexes has 2"),
        ({"ngram_indexes": [-1] * 42}, r"ngram_indexes\[0\] cannot be -1"),
        ({"mode": "IDF", "weights": [1.0]}, "weights has 1 entries, but the output has 42"),
        ({"min_gram_length": 4}, "cannot have 4 to 3 tokens"),
        ({"pool_int64s": None}, "int64 needs pool_int64s"),
    ],
)
def test_a_bad_pool_is_an_error_with_its_values(attrs, message):
    with pytest.raises(TenonError, match=message):
        run_tenon(*vectorizer(np.array([1, 2]), **attrs))


DOCUMENTS = [["The cat, the hat. A b", ""], ["l'été\nà 東京;;x ab abc", " ,"]]


def tokenizer(x, **attrs):
    attrs = {"mark": 0, "mincharnum": 1, "pad_value": "#", **attrs}
    return node_model("com.microsoft::Tokenizer", [strings(x)], opset=1, dynamic=True, **attrs)


@pytest.mark.parametrize("mark", [0, 1])
@pytest.mark.parametrize(
    "attrs",
    [
        {"tokenexp": "."},
        {"separators": [""]},
        {"tokenexp": "[a-zA-Z0-9_]+"},
        {"tokenexp": r"\b\w\w+\b"},
        {"tokenexp": "a|ab|abc"},
        {"tokenexp": r"\pL+", "mincharnum": 3},
        {"tokenexp": "nowhere"},
        {"separators": [" ", "[.]", ",", ";+"]},
        {"separators": [r"\s", "^a"], "mincharnum": 2},
    ],
    ids=str,
)
def test_tokenizer_cuts_as_onnxruntime_does(attrs, mark):
    check(*tokenizer(DOCUMENTS, mark=mark, **attrs))


def test_tokenizer_moves_past_empty_matches():
    assert run_tenon(*tokenizer(["xaaéa"], tokenexp="a*"))[0].tolist() == [["aa", "a"]]


@pytest.mark.parametrize(
    ("attrs", "words"),
    [
        ({}, "separators or a tokenexp"),
        ({"tokenexp": ".", "mincharnum": 2}, "mincharnum is 2"),
        ({"separators": [" ", "("]}, r"'\(' is not valid"),
    ],
)
def test_tokenizer_refuses_bad_attributes(attrs, words):
    with pytest.raises(TenonError, match=words):
        run_tenon(*tokenizer(["a"], **attrs))
