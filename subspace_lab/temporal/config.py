"""The tuned numbers of the analysis in time. A change to any of them can change the scores of time series."""

from dataclasses import dataclass


@dataclass(frozen=True)
class TemporalConfig:
    """Sizes are in standard deviations of the sensor, and lengths in steps."""

    min_step_count: int = 48  # shorter series are scored as tables
    min_autocorrelation: float = 0.3  # a column with more depends on its past
    min_dependent_fraction: float = 0.3  # of the columns, for the table to be a time series
    outage_ratio: float = 12  # a step this many times the usual one is an outage
    page_cell_count: int = 2**21  # cells that are analysed together
    max_page_column_count: int = 256  # stations are analysed together up to so many columns in all
    halo_step_count: int = 1024  # a page also reads so many steps of each neighbouring page
    sample_step_count: int = 2048  # steps that a page's models are fitted to
    min_change_count: int = 24  # a sensor that changes less often is not tested
    max_resting_fraction: float = 0.3  # a sensor that rests more often, like a rain gauge, is not at fault for moving
    min_cycle_count: int = 6  # days or weeks that establish a cycle
    max_cycle_residual: float = 0.92  # a cycle must leave less than this fraction of the mean absolute deviation
    partner_lags: tuple[int, ...] = (1, 8, 64)  # partners are fitted to the changes over these lengths
    max_partner_count: int = 4
    min_partner_gain: float = 0.05  # the fraction of the unexplained variance that a further partner must explain
    min_shift_z_score: float = 7.0  # of a spike, an offset or a drift
    tail_factor: float = 2.0  # and at least this many times the 99% quantile of the sensor's innovations
    min_shift_size: float = 0.55  # a smaller shift needs a z-score above `decisive_z_score`, and one of:
    min_tight_shift_size: float = 0.25  # this size and many times the usual residual, or decisive jumps at its edges
    decisive_z_score: float = 15.0
    min_noise_z_score: float = 6.0
    min_noise_ratio: float = 2.0  # of the innovations to their usual size
    min_noise_size: float = 0.1
    max_round_count: int = 5  # of masking the faults and searching again
    min_stuck_length: int = 6
    stuck_surprisal: float = 20  # of a run's length, if the lengths were geometric
    stuck_length_ratio: float = 3  # to the length of the sensor's long runs
    max_peer_counts: tuple[int, int] = (24, 4)  # like faults, in a calm and in a jumpy sensor; more are its habit
    max_calm_jump_fraction: float = 0.01  # of the steps
    tail_bound_ratio: float = 1.5  # a fault this far beyond the tail of the sensor's innovations is never a habit
    window_lengths: tuple[int, ...] = (16, 32, 128)  # of the windows that are compared with one another
    reference_window_count: int = 256
    neighbour_rank: int = 3
    pattern_extent_ratio: float = 0.45  # an unusual window extends as far as its novelty is above this of the threshold
    min_dominance: float = 3.0  # a sensor whose novelty is this many times any other's is at fault in such a window
    row_score_weight: float = 0.25  # of the log of a row's own score, beside its novelty
    z_score_weight: float = 0.25  # of the log of its fault's z-score
    row_score_margin: float = 3.0  # above the threshold, for a row's own score to flag it, since its model ignores time
    max_row_flag_count: int = 12  # of reference rows in one subspace; more are the series' habit, and are not flagged
    novelty_slope: float = (
        1.9  # the surprisal from the median distance to the 90% quantile, and for each such width more
    )


TEMPORAL_CONFIG = TemporalConfig()
