"""Table 4.2 of the thesis: CIFAR-100 under planted noise. It needs an accelerator.

python experiments/table_4_2.py
"""

from thesis_tables import Row, main

NAME = "cifar100"
ROWS = [
    Row(NAME, "cifar100_uniform", (63.87, 51.40, 60.04, 63.08, 67.94), (67.73, 0.13)),
    Row(NAME, "cifar100_sparse", (40.45, 36.57, 43.39, 38.54, 56.36), (56.13, 0.24)),
    Row(NAME, "cifar100_random_low", (65.84, 61.21, 61.52, 66.03, 69.17), (68.96, 0.15)),
    Row(NAME, "cifar100_random_medium", (56.92, 22.21, 55.88, 57.27, 60.90), (60.72, 0.15), True),
    Row(NAME, "cifar100_random_high", (40.80, 4.06, 43.16, 41.27, 48.53), (48.36, 0.12), True),
]

if __name__ == "__main__":
    main(__doc__, ROWS)
