"""Table 4.1 of the thesis: MNIST, Fashion-MNIST and CIFAR-10 under planted noise.

python experiments/table_4_1.py --datasets mnist fashion_mnist
"""

from thesis_tables import Row, main

ROWS = [
    Row("mnist", "sparse_low", (97.21, 95.23, 97.37, 97.76, 98.82), (98.76, 0.04)),
    Row("mnist", "sparse_high", (48.55, 55.86, 49.67, 49.61, 97.34), (97.14, 0.25)),
    Row("mnist", "uniform_low", (97.14, 94.27, 95.51, 97.72, 98.73), (98.69, 0.01)),
    Row("mnist", "uniform_high", (93.25, 85.92, 87.75, 95.50, 98.41), (98.37, 0.04)),
    Row("fashion_mnist", "sparse_low", (84.36, 86.02, 88.15, 85.65, 87.74), (87.63, 0.10)),
    Row("fashion_mnist", "sparse_high", (43.33, 46.97, 47.63, 47.16, 78.40), (77.81, 0.35)),
    Row("fashion_mnist", "uniform_low", (82.98, 84.48, 86.58, 83.69, 87.25), (87.10, 0.13)),
    Row("fashion_mnist", "uniform_high", (79.52, 78.10, 82.41, 77.94, 83.50), (83.25, 1.09)),
    Row("cifar10", "cifar10_sparse_low", (87.20, 86.01, 87.83, 89.50, 91.72), (91.67, 0.04)),
    Row("cifar10", "cifar10_sparse_high", (61.81, 49.39, 54.63, 84.50, 88.94), (88.59, 0.34)),
    Row("cifar10", "cifar10_uniform_low", (85.68, 84.80, 87.78, 86.26, 89.29), (89.24, 0.25)),
    Row("cifar10", "cifar10_uniform_high", (71.38, 68.19, 81.33, 72.98, 82.84), (82.69, 0.06)),
    Row("cifar10", "cifar10_random_low", (78.40, 72.49, 77.12, 79.57, 83.74), (83.64, 0.06)),
    Row("cifar10", "cifar10_random_high", (68.26, 37.44, 68.68, 71.97, 74.16), (73.96, 0.16)),
]

if __name__ == "__main__":
    main(__doc__, ROWS)
