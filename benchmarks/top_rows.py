"""How many of the most suspect rows of a `peer-jax fit` are truly wrong.

python -m benchmarks.top_rows RUN/label_issues.csv cifar10n/train.csv
"""

import argparse

import pandas as pd


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("issues")
    parser.add_argument("truth", help="a CSV with the same first column, and label_clean")
    args = parser.parse_args()
    issues, truth = (pd.read_csv(file, index_col=0) for file in (args.issues, args.truth))
    clean = truth.label_clean[issues.index]
    wrong, corrected = issues.given != clean, issues.suggested == clean
    for rows in (100, 1000, issues.is_issue.sum()):
        print(
            f"first {rows:,}: {wrong[:rows].mean():.1%} truly wrong, "
            f"{corrected[:rows].mean():.1%} given the right suggestion"
        )
    print(f"all {len(wrong):,}: {wrong.mean():.1%} truly wrong")


if __name__ == "__main__":
    main()
