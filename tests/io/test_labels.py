import pyarrow as pa
import pytest

from peer_jax.io.labels import find_classes, match_classes


def classes_of(labels, unlabelled=()):
    notes = []
    y, classes = find_classes(pa.chunked_array([labels]), "Column 'y'", unlabelled, notes)
    return y.tolist(), classes, " ".join(notes)


def test_names_are_kept_exactly():
    labels = ["NA", "01", "1", "1.10", "café", "cafe", "Maße", "Masse", "None", "=x"] * 2
    y, classes, _ = classes_of(labels)
    assert [classes[at] for at in y] == labels
    assert len(classes) == 10


def test_numbers_sort_by_value_and_may_skip():
    assert classes_of(["10", "2", "-1", "2", "7"])[:2] == ([3, 1, 0, 1, 2], ("-1", "2", "7", "10"))


def test_case_and_spaces_are_one_class_under_the_commonest_spelling():
    y, classes, notes = classes_of(["cat ", "Cat", "Cat", "dog", "CAT"])
    assert (y, classes) == ([0, 0, 0, 1, 0], ("Cat", "dog"))
    assert "'Cat' = 'cat ' = 'CAT'" in notes
    assert "single example, which may be typos: 'dog'" in notes


def test_whole_numbers_are_one_class_with_or_without_a_decimal_zero():
    y, classes, notes = classes_of(["1", "1.0", "1", "01", "2,0", "2.0", "2.0"])
    assert (y, classes) == ([1, 1, 1, 0, 2, 2, 2], ("01", "1", "2.0"))
    assert "'1' = '1.0'" in notes


def test_rows_without_a_label_are_counted():
    y, classes, notes = classes_of(["a", "", " ", "b", "?"], unlabelled=["?"])
    assert (y, classes) == ([0, -1, -1, 1, -1], ("a", "b"))
    assert "3 rows without a label" in notes


@pytest.mark.parametrize(
    "labels, message",
    [
        (["a", "A"], "only the class 'a'"),
        (["", ""], "no labels"),
        ([f"{n / 7:.2f}" for n in range(30)] * 9, "looks continuous"),
        (["0,5", "1,25", "3,75"], "looks continuous"),
        ([str(n * n) for n in range(50)], "continuous or like an identifier"),
        ([str(n) for n in range(10_001)] * 2, "limit of 10,000 classes"),
    ],
)
def test_labels_that_are_not_classes(labels, message):
    with pytest.raises(ValueError, match=f"Column 'y'.*{message}"):
        classes_of(labels)


def test_fractions_that_repeat_are_classes():
    assert classes_of(["1.1", "1.2", "2.1"] * 5)[1] == ("1.1", "1.2", "2.1")


def test_test_labels_are_matched_by_name():
    notes, text = [], pa.chunked_array([["DOG", "", "fox", "cat"]])
    assert match_classes(text, "t", ("cat", "dog"), (), notes).tolist() == [1, -1, 2, 0]
    assert "'fox'" in notes[0]
    with pytest.raises(ValueError, match="none of the training classes"):
        match_classes(text, "t", ("0", "1"), (), notes)
