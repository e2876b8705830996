"""How often the rules for k find a component in independent numeric and categorical columns, which have none."""

import numpy as np
import pandas as pd

import dimred_cli as dimred

SAMPLES = 100
RULES = ["parallel", "ekc", "map", "cv"]
# The rows, the numeric columns, each categorical column's number of values, and whether most values are rare.
DESIGNS = [
    (300, 4, (2, 3, 3), False),
    (500, 0, (5,) * 10, False),
    (2_000, 5, (3, 40), False),
    (300, 4, (8, 8, 12), True),
    (2_000, 5, (10, 20, 30), True),
    (200_000, 2, (20, 60, 100), True),
]


def table(random, rows, numeric, counts, has_rare_values):
    columns = {f"x{at}": random.normal(size=rows) for at in range(numeric)}
    for at, count in enumerate(counts):
        shares = 1 / np.arange(1, count + 1) ** (2 if has_rare_values else 0)
        columns[f"c{at}"] = random.choice(count, rows, p=shares / shares.sum())
    return pd.DataFrame(columns)


if __name__ == "__main__":
    print("rows, numeric, values, rare:", *RULES)
    for design in DESIGNS:
        random = np.random.default_rng(0)
        results = (dimred.select_k(table(random, *design), one_hot="c*", standardize=True) for _ in range(SAMPLES))
        found = pd.DataFrame([result.tables["rules"].set_index("rule")["k"][RULES] > 0 for result in results])
        print(*design, *(f"{share:.0%}" for share in found.mean()))
