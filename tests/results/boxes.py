"""A table with three kinds of faults in known rows."""

import numpy as np
import pandas as pd

BOX_FAULTS = {
    name: [f"box{position}" for position in positions]
    for name, positions in {"zero": range(100, 112), "wild": range(200, 208), "heavy": range(300, 315)}.items()
}


def create_boxes(row_count=3000):
    """Boxes whose weight follows from their size, with an unrelated temperature."""
    rng = np.random.default_rng(0)
    sizes = rng.uniform(10, 30, row_count)
    frame = pd.DataFrame(
        {name: sizes * rng.normal(1, 0.02, row_count) for name in ("length", "width", "height")},
        pd.Index([f"box{position}" for position in range(row_count)], name="box"),
    )
    frame["weight"] = sizes**2 * rng.normal(1, 0.03, row_count)
    frame["temperature"] = rng.normal(20, 2, row_count)
    frame.loc[BOX_FAULTS["zero"], "height"] = 0
    frame.loc[BOX_FAULTS["wild"], "temperature"] = rng.uniform(60, 90, len(BOX_FAULTS["wild"]))
    frame.loc[BOX_FAULTS["heavy"], "weight"] *= rng.uniform(1.5, 1.8, len(BOX_FAULTS["heavy"]))
    return frame
