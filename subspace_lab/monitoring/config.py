"""The constants of the control charts."""

from dataclasses import dataclass


@dataclass(frozen=True)
class MonitoringConfig:
    """Lengths are in steps."""

    min_step_count: int = 100  # a shorter reference gets no charts
    min_autocorrelation: float = 0.3  # the rows are a time series if any column has more
    max_column_count: int = 1000
    max_own_baseline_count: int = 32  # more series than this share one baseline
    max_series_count: int = 10_000  # the rows of more series are scored by themselves
    reference_cell_count: int = 400_000  # a longer reference is sampled in `segment_count` stretches
    min_reference_step_count: int = 2000
    segment_count: int = 20
    block_count: int = 5  # each block of time is held out in turn
    max_block_fraction: float = 0.3  # a column wanders if more of its variance lies between the blocks ...
    max_memory_fraction: float = 0.05  # ... or if its autocorrelation time is more than this fraction of the reference
    max_partner_count: int = 6
    partner_penalty: float = 12  # the chi-square that a further partner must gain
    mean_lengths: tuple[int, int] = (6, 24)  # of the exponentially weighted means
    spread_length: int = 8
    tail_probability: float = 0.01  # that any chart of a Gaussian row is beyond its limit, before `margin`
    limit_quantile: float = 0.999  # of a chart's held-out values, which is the least limit, before `margin`
    margin: float = 1.4  # new periods differ more from the reference than its blocks do from one another
    mean_margins: tuple[float, float] = (1.2, 0.9)  # in its place, for the means of levels, which instead get ...
    persistence_deviations: float = 4  # ... so many deviations of the part of the level that outlasts the fast mean
    # A residual has recovered within this fraction of its recent peak, up to so many limits, for about so many steps.
    settling: tuple[float, float, float] = (0.15, 2.0, 1000.0)
    clip_deviations: float = 4  # a residual enters a mean up to this size, or up to `clip_limits` times the limit
    clip_limits: float = 2
    glitch_ratio: float = 5  # a reference value is left out if it jumps out and back by so many large changes
    stuck_ratio: int = 5  # a run of one value is stuck at this many times the reference's longest ...
    min_stuck_length: int = 12  # ... and at least at this length
    outage_ratio: float = 8  # an interval this many times a regular one restarts the means
    held_out_row_count: int = 2000  # of each half of the reference, for the threshold of the rows' own scores
    held_out_fraction: float = 0.02  # of the held-out rows, whose scores give the tail
    settling_weight: float = 0.5  # of a row's own score, while a column recovers
    max_alarm_count: int = 8  # of the columns that one row names
    remembered_row_count: int = 2**16  # among which a repeated row is recognised
    max_event_count: int = 10_000  # of the closed events that a monitor keeps


MONITORING_CONFIG = MonitoringConfig()
