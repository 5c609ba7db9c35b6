import jax
import numpy as np
import pytest

from peer_jax import noise

KEY = jax.random.key(0)


@pytest.mark.parametrize(
    ("spec", "classes", "wrong"),
    [
        ("none", 3, 0),
        ("sparse_low", 10, 0.25),
        ("sparse_high", 10, 0.45),
        ("authors_sparse_high", 10, 0.45),
        ("uniform_low", 10, 0.423),
        ("uniform_high", 10, 0.7398),
        ("random_high", 10, 0.63),
        ("cifar10_sparse_low", 10, 0.2),
        ("cifar10_sparse_high", 10, 0.4),
        ("cifar10_uniform_low", 10, 0.18),
        ("cifar10_uniform_high", 10, 0.531),
        ("cifar10_random_low", 10, 0.45),
        ("cifar10_manual_pair", 10, 0.4),
        ("cifar100_uniform", 100, 0.25),
        ("cifar100_sparse", 100, 0.4),
        ("cifar100_random_medium", 100, 0.495),
        ("symmetric:0.5", 2, 0.5),
        ("pair:0.45", 7, 0.45),
        ("sparse:0.3,0.1", 5, 0.16),
        ("mnist_asymmetric:0.4", 10, 0.2),
        ("manual:0-1=0.3,0-2=0.3", 3, 0.2),
    ],
)
def test_share_of_wrong_labels(spec, classes, wrong):
    transition = noise.named_transition(spec, classes)
    np.testing.assert_allclose(transition.sum(axis=1), 1)
    assert noise.noise_rate(transition) == pytest.approx(wrong)


@pytest.mark.parametrize(
    ("spec", "classes", "entries"),
    [
        ("sparse_high", 10, {(2, 3): 0.7, (3, 2): 0.2, (1, 2): 0}),
        ("authors_sparse_low", 10, {(7, 5): 0.3, (5, 7): 0.2, (4, 8): 0.3, (9, 6): 0.3}),
        ("uniform_low", 10, {(0, 0): 0.58, (1, 1): 0.575, (0, 5): 0.022, (5, 0): 0.05}),
        ("uniform_high", 10, {(0, 0): 0.258, (6, 6): 0.255, (4, 6): 0.077}),
        ("cifar10_manual_pair", 10, {(1, 9): 0.6, (9, 1): 0.2}),
        ("pair:0.45", 10, {(9, 0): 0.45, (0, 1): 0.45, (1, 0): 0}),
        ("cifar100_asymmetric:0.3", 100, {(9, 5): 0.3, (5, 6): 0.3, (9, 10): 0}),
        ("tridiagonal:0.6", 10, {(0, 1): 0.4, (4, 3): 0.3, (4, 4): 0.4, (9, 9): 0.6}),
        ("column:0.6", 10, {(0, 3): 0.3, (0, 5): 0.3, (3, 5): 0.4, (5, 5): 0.6}),
    ],
)
def test_entries_and_their_direction(spec, classes, entries):
    transition = noise.named_transition(spec, classes)
    assert {index: transition[index] for index in entries} == pytest.approx(entries)


def test_applied_noise_follows_the_matrix_and_the_key():
    clean = np.arange(100_000) % 10
    planted = noise.plant_noise("sparse_high", KEY, None, clean, 10)
    counted = noise.count_transition(clean, planted.labels, 10)
    np.testing.assert_allclose(counted, planted.transition, atol=0.02)
    assert not counted[planted.transition == 0].any()
    assert planted.labels.dtype == np.int32
    same = noise.apply_transition(KEY, clean, planted.transition)
    other = noise.apply_transition(jax.random.key(1), clean, planted.transition)
    assert (same == planted.labels).all() and (other != planted.labels).any()


def test_own_matrix_from_a_file(tmp_path):
    transition = np.array([[0.9, 0.1], [0.3, 0.7]])
    np.save(tmp_path / "t.npy", transition)
    np.savetxt(tmp_path / "t.csv", transition, delimiter=",")
    for name in ("t.npy", "t.csv"):
        np.testing.assert_allclose(noise.named_transition(str(tmp_path / name), 2), transition)
    (tmp_path / "words.csv").write_text("cat,dog\n1,0\n0,1\n")
    with pytest.raises(ValueError, match="no header"):
        noise.load_matrix(tmp_path / "words.csv")


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        ([[0.9, 0.3], [0.1, 0.7]], "looks transposed"),
        ([[0.9, 0.3], [0.3, 0.7]], "Row 0 sums to 1.2"),
        ([[1.1, -0.1], [0, 1]], "at least 0"),
        ([[np.nan, 1], [0, 1]], "finite"),
        ([[0.5, 0.5]], "square"),
        (np.eye(3), "data has 2 classes"),
    ],
)
def test_bad_matrices_are_explained(matrix, message):
    with pytest.raises(ValueError, match=message):
        noise.validate_transition(matrix, 2)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("sparse_hgh", "sparse_high"),
        ("uniform_low", "defined for 10 classes"),
        ("pair", "like 'pair:0.4'"),
        ("pair:45", "between 0 and 1"),
        ("symmetric:nan", "between 0 and 1"),
        ("instance:x", "like 'instance:0.4'"),
        ("manual:0-3=0.1", "classes in 0..2"),
        ("manual:0-1=0.6,0-2=0.6", "add up to 1.2"),
        ("manual:0,1", "like 'manual:"),
        ("confidence:0.7", "Guessing"),
    ],
)
def test_bad_specs_are_explained(spec, message):
    with pytest.raises(ValueError, match=message):
        noise.plant_noise(spec, KEY, np.ones((3, 2)), np.arange(3), 3)


@pytest.mark.parametrize("labels", [[0, -1], [0, 2], [0.0, 1.0]])
def test_bad_labels_are_refused(labels):
    with pytest.raises(ValueError, match="Labels"):
        noise.apply_transition(KEY, labels, np.eye(2))


def test_an_absent_class_counts_as_clean():
    counted = noise.count_transition([0, 0, 0, 0], [0, 1, 1, 1], 2)
    np.testing.assert_allclose(counted, [[0.25, 0.75], [0, 1]])
