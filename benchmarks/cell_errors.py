"""Whether Auto finds errors that are injected into real tables, and blames the right cell."""

import numpy as np
import pandas as pd
from common import get_data_path, print_records, run_selected_parts

import subspace_lab as sl

ERRORS_PER_KIND = 20
TOP_ROW_COUNT = 400


def inject_diamond_errors():
    """Return the table, and the altered columns of each altered row."""
    frame = pd.read_csv(get_data_path("wild/diamonds.csv.gz")).astype({"price": float})
    rng, altered_columns = np.random.default_rng(0), {}

    def select_rows(is_eligible, *columns):
        rows = rng.choice(np.setdiff1d(np.flatnonzero(is_eligible), list(altered_columns)), ERRORS_PER_KIND, False)
        altered_columns.update(dict.fromkeys(rows.tolist(), columns))
        return rows

    price_rows = select_rows(frame["price"] > 0, "price")
    frame.loc[price_rows, "price"] /= 10
    carat_rows = select_rows(frame["price"] > 0, "carat")
    frame.loc[carat_rows, "carat"] *= 0.2  # in grams
    swapped_rows = select_rows((frame["depth"] - frame["table"]).abs() > 2, "depth", "table")
    frame.loc[swapped_rows, ["depth", "table"]] = frame.loc[swapped_rows, ["table", "depth"]].to_numpy()
    frame.loc[select_rows(frame["cut"] == "Fair", "cut"), "cut"] = "Ideal"
    frame.loc[select_rows(frame["clarity"] == "I1", "clarity"), "clarity"] = "IF"
    return frame, altered_columns


def evaluate_diamonds(seed):
    """Return the result, and for each error whether it is among the top rows and whether its cell is the suspect."""
    frame, altered_columns = inject_diamond_errors()
    result = sl.detect(frame, seed=seed, progress=False)
    top_rows = set(result.ranking(TOP_ROW_COUNT).tolist())
    records = [
        {"error": "/".join(columns), "found": row in top_rows, "blamed": result.explain_at(row).suspect in columns}
        for row, columns in altered_columns.items()
    ]
    return result, pd.DataFrame(records)


def report_diamonds():
    flagged_sets, rule_lists = [], []
    for seed in range(3):
        result, outcomes = evaluate_diamonds(seed)
        counts = outcomes.groupby("error", sort=False).sum().T
        flagged_sets.append(set(np.flatnonzero(result.flags).tolist()))
        rule_lists.append(result.rules["attributes"].tolist())
        print(f"seed {seed}: {len(flagged_sets[-1])} flags, rules {rule_lists[-1]}")
        print(counts.assign(total=counts.sum(axis=1)).to_string())
    print(f"same rules: {all(rules == rule_lists[0] for rules in rule_lists)}")
    print(f"flags shared by all seeds: {len(set.intersection(*flagged_sets)) / len(set.union(*flagged_sets)):.1%}")


def evaluate_air_quality(draw):
    """Add 12 °C to T in ten rows. In odd draws, another sensor is stuck for 500 hours."""
    frame = pd.read_csv(get_data_path("wild/AirQualityUCI.csv"), sep=";", decimal=",").iloc[:9357, 2:15]
    frame, has_stuck_sensor = frame.mask(frame == -200), bool(draw % 2)
    rows = np.random.default_rng(draw).choice(np.flatnonzero(frame["T"].notna()), 10, replace=False)
    frame.loc[rows, "T"] += 12
    if has_stuck_sensor:
        frame.loc[3000:3500, "PT08.S3(NOx)"] = frame.loc[3000, "PT08.S3(NOx)"]
    result = sl.detect(frame, time=False, progress=False)
    return {
        "draw": draw,
        "stuck sensor": has_stuck_sensor,
        "flagged of 10": int(result.flags[rows].sum()),
        "T is the suspect": sum(result.explain_at(row).suspect == "T" for row in rows.tolist()),
        "all flags": int(result.flags.sum()),
    }


def report_air_quality():
    print_records([evaluate_air_quality(draw) for draw in range(6)])


if __name__ == "__main__":
    run_selected_parts({"diamonds": report_diamonds, "air": report_air_quality}, __doc__)
