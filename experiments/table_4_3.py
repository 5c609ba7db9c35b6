"""Table 4.3 of the thesis: flips between similar classes, and Clothing1M. It needs an accelerator.

python experiments/table_4_3.py --data-folder FOLDER_THAT_HOLDS_clothing1m
"""

from thesis_tables import Row, main

ROWS = [
    Row("cifar10", "cifar10_manual_pair", (47.02, 58.82, 78.08, 77.55, 88.13), (87.93, 0.16)),
    Row("clothing1m", "none", (68.94, 69.13, 69.84, 72.46, 72.60)),
]

if __name__ == "__main__":
    main(__doc__, ROWS)
