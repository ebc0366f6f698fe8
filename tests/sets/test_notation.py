import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sfumato.sets import FuzzySet

SIGNS = '0123456789.+-/=e" \\\n＋／＝．０５－−岁a\u3000'
labels = st.one_of(
    st.text(),
    st.text(SIGNS),
    st.integers(),
    st.floats(allow_nan=False, allow_infinity=False),
)
FULL_WIDTH = str.maketrans("0123456789.+/= ", "０１２３４５６７８９．＋／＝\u3000")


@pytest.mark.parametrize(
    ("text", "terms"),
    [
        ("0.7/a + 0.3/b", [("a", 0.7), ("b", 0.3)]),
        ("A=0/ 50 岁+0.1 / 45 岁 +1/ 25 岁", [("50 岁", 0), ("45 岁", 0.1), ("25 岁", 1)]),
        ("“偏瘦”＝0.9/ 15+0.5 / 18 + 0/30", [(15, 0.9), (18, 0.5), (30, 0)]),
        ("Ａ＝０．７／直升飞机　＋　０．８／气球（大）", [("直升飞机", 0.7), ("气球（大）", 0.8)]),
        (".5/-1 + 1./0 + 5e-1/+1 + 0.1/−2.5", [(-1, 0.5), (0, 1), (1, 0.5), (-2.5, 0.1)]),
        ('1/"km/h" + 0/"15" + 1/007 + 0/x₁', [("km/h", 1), ("15", 0), ("007", 1), ("x₁", 0)]),
        ("0.2/x=1\n + 0.4/large aircraft\n", [("x=1", 0.2), ("large aircraft", 0.4)]),
    ],
)
def test_reading(text, terms):
    assert FuzzySet.parse(text).items() == terms


def test_writing_hides_rounding_and_takes_a_format():
    A = ~FuzzySet({"a": 0.7, 15: 0, "15": 1, "b/c": 1 / 3})
    assert str(A) == '0.3/a + 1/15 + 0/"15" + 0.666666666667/"b/c"'
    assert f"{A:.1f}" == '0.3/a + 1.0/15 + 0.0/"15" + 0.7/"b/c"'
    assert eval(repr(A)) == A


def test_omitted_terms_are_zero_in_a_given_universe():
    assert FuzzySet.parse("0.5/2", universe=range(3)).degrees.tolist() == [0, 0, 0.5]


@settings(max_examples=300)
@given(st.dictionaries(labels, st.floats(0, 1), min_size=1, max_size=4))
def test_what_is_written_is_read_back(degrees):
    A = FuzzySet(degrees)
    again = FuzzySet.parse(str(A))
    assert again == A
    assert list(map(repr, again.universe)) == list(map(repr, A.universe))


@given(
    st.dictionaries(
        st.text(st.characters(min_codepoint=0x4E00, max_codepoint=0x9FA5), min_size=1)
        | st.integers(0, 999),
        st.integers(0, 100).map(lambda percent: percent / 100),
        min_size=1,
    )
)
def test_full_width_text_reads_as_plain_text_does(degrees):
    A = FuzzySet(degrees)
    assert FuzzySet.parse(f"A = {A}".translate(FULL_WIDTH)).items() == A.items()


@settings(max_examples=500)
@given(st.text() | st.text(SIGNS) | st.text(SIGNS).map("0.5/".__add__))
def test_junk_is_a_value_error_or_a_valid_set(text):
    try:
        A = FuzzySet.parse(text)
    except ValueError:
        return
    assert FuzzySet.parse(str(A)) == A


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "Term 1"),
        ("0.5/a +", "Term 2"),
        ("0.5/a + 0.3/", "Term 2.*'0.3/'"),
        ("0.5/a + b/0.3", "Term 2.*'b/0.3'"),
        ("0.5/a 0.3/b", "Join terms with"),
        ("0.5/a, 0.3/b", "Join terms with"),
        ("0,5/a", "Term 1"),
        ("nan/a", "Term 1"),
        ('0.5/"a', "Term 1"),
        ("0.5/a + 1.5/b", r"\['b'\].*1.5"),
        ("-0.5/a", r"\['a'\].*-0.5"),
        ("0.5/1 + 0.2/1.0", "comes twice"),
        ("0.5/1e999", "finite"),
        pytest.param("1" * 200_000 + " " * 200_000, "Term 1", id="long"),
    ],
)
def test_errors_name_the_term(text, message):
    with pytest.raises(ValueError, match=message):
        FuzzySet.parse(text)


@pytest.mark.parametrize(
    "text", ["0.7/甲+0.3/乙。", "A = {0.7/甲 + 0.3/乙}", "A＝｛0.7/甲＋0.3/乙｝；"]
)
def test_punctuation_around_pasted_terms_is_no_part_of_a_label(text):
    assert FuzzySet.parse(text).items() == [("甲", 0.7), ("乙", 0.3)]


@pytest.mark.parametrize("label", ["好。", "a;", "b}"])
def test_a_label_that_ends_in_punctuation_is_read_back(label):
    assert FuzzySet.parse(str(FuzzySet({label: 1}))).universe == (label,)
