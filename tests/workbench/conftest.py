import numpy as np
import pytest

import subspace_lab as sl
from subspace_widgets import Workbench


@pytest.fixture
def create_workbench(tmp_path, monkeypatch):
    """A factory of workbenches in an empty working directory. They are closed after the test."""
    monkeypatch.chdir(tmp_path)
    workbenches = []

    def create_workbench(*arguments, **options):
        workbench = Workbench(*arguments, **options)
        workbenches.append(workbench)
        return workbench

    yield create_workbench
    for workbench in workbenches:
        workbench.close()


@pytest.fixture(scope="session")
def player_frame():
    """300 rows with a label column, six attributes and a group column."""
    frame = sl.planted(300, 6).drop(columns="outlier")
    frame.insert(0, "name", ["Thomas Müller", *(f"player {row_index}" for row_index in range(1, 300))])
    return frame.assign(team=np.tile(["red", "blue"], 150))


@pytest.fixture(scope="session")
def player_result(player_frame):
    return sl.detect(player_frame)
