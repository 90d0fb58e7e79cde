"""Every tuned number of Auto, the cell model and the explainer. `benchmarks/ablation.py` shows what each part gains."""

from dataclasses import dataclass
from typing import NamedTuple


class TailConfig(NamedTuple):
    """A named tuple, so that a kernel can take it."""

    anchor_fraction: float = 0.3  # of the values on one side of the median, the outermost that the tail is fitted to
    ignored_fraction: float = 0.004  # of all values, the outermost that may be outliers and do not shape the tail
    max_clump_fraction: float = 0.15  # of all values, the most that are left out as a clump beyond a gap
    clump_ratio: float = 1.6  # a gap's far end is at least this many times as far from the median as its near end
    prior_shape: float = 0.15  # the generalised Pareto shape of squared deviations: 0 is normal, 2 is Cauchy
    prior_shape_deviation: float = 0.3
    shape_margin: float = 1.0  # standard errors added to the shape, since too light a tail raises false alarms
    max_shape: float = 3.0


@dataclass(frozen=True)
class CellConfig:
    max_candidate_count: int = 16  # columns that one column's predictors are selected from
    fit_cell_count: int = 80_000  # regressions use this many cells' worth of rows ...
    min_fit_row_count: int = 1024  # ... but at least this many rows
    min_row_count: int = 20  # fewer rows get no regression
    min_level_row_count: int = 5  # a rarer category or value gets no term of its own
    max_level_count: int = 16  # the most frequent categories, which get terms of their own
    knot_quantiles: tuple[float, ...] = (0.02, 0.1, 0.3, 0.5, 0.7, 0.9, 0.98)  # where a predictor's effect may bend
    min_complete_fraction: float = 0.4  # of a column's rows, the fewest that its candidates may leave complete
    term_penalty: float = 12.0  # the chi-square gain that admits a term
    min_column_gain: float = 0.02  # the fraction of the residual variance that a further predictor must explain
    log_margins: tuple[float, float] = (0.02, 1.0)  # in mean log error, for positive columns and for others
    max_product_error: float = 0.5  # of the mean deviation: with more error in the plain fit, logarithms are not tried
    trim_deviations: float = 3.5  # rows with a larger residual are left out of the next fit
    min_scale: float = 5e-4  # of a column's spread: smaller residuals never count
    extrapolation_weight: float = 2.0  # the scale grows by this factor for each spread that a predictor is out of range
    rule_tolerance: float = 0.004  # of a column's spread: the residual that an exact rule leaves, rounding aside
    rule_support: float = 0.96  # the fraction of rows that obey an exact rule
    min_effect: float = 0.3  # in residual scales, the effect of a predictor that explanations name
    min_rule_effect: float = 3.0  # the same for the members of a rule
    min_tight_effect: float = 4.0  # a regression whose effects all exceed this is listed among the subspaces
    mislabel_rate: float = 0.03  # the assumed fraction of wrong categories, which the fit gives little weight
    unseen_level_count: float = 0.05  # the pseudo-count of a category that no other row has
    misspelling_surprisal: float = 6.0  # added for a rare category that is spelled nearly like a frequent one
    suspect_rate: float = 0.03  # the fraction of ordinary rows with a cell surprising enough to look for a suspect
    derived_bonus: float = 1.5  # the surprisal by which repairing the result of a sum or product may be worse
    repair_tolerance: float = 4.0  # in comparing repairs, a cell's surprisal counts beyond this
    category_bonus: float = 4.0  # the surprisal by which the repair of a category may be worse


@dataclass(frozen=True)
class ScoringConfig:
    """Distances, and how the three kinds of evidence are combined."""

    reference_row_count: int = 8192  # the default of `reference_rows`
    sample_cell_count: int = 600_000  # a narrow table's tails are fitted to more rows, which steadies its flags
    min_subsample_size: int = 256  # reference rows that each row is measured to; a multiple of this
    max_subsample_size: int = 2048
    term_budget_per_row: float = 6e4  # squared differences
    term_budget_per_table: float = 1e10  # the larger budget applies
    view_quantiles: tuple[float, ...] = (0, 0.03, 0.2, 0.8, 0.97, 1)  # the knots of a column's quantile scale
    max_tie_probability: float = 0.2  # a column with more ties is left to the cell model
    sharp_edge_row_count: int = 600  # in a shorter table, the tail of a subspace's distances is heavier
    probe_count: int = 1024  # synthetic outliers that show whether a subspace's distances add to the cell model
    missed_probe_quantile: float = 0.98  # of the ordinary rows' surprisals; a probe below it is missed
    found_probe_surprisal: float = 8
    min_added_power: float = 0.04  # of the probes that the cell model finds
    min_added_probe_count: int = 4  # beyond that fraction
    max_core_surprisal: float = 8  # of a reference row's remoteness; the whole row is not measured to remoter ones
    min_unit: float = 0.05  # of a column's range: the least unit of whole-row distances
    level_unit: float = 0.7  # that unit for a category, whose levels lie 1 apart
    whole_row_weights: tuple[float, ...] = (0.2, 0.8, 0.45, 0.4)  # of medium and large bags, and two kinds of skew
    # The next tuples are by family: cells given their predictors, cells alone, subspaces, and the whole row.
    max_fractions: tuple[float, ...] = (0.05, 0.25, 0.25)  # evidence that more rows have is scaled down
    max_cell_error_rate: float = 0.002  # times the number of tests, it raises those fractions in a wide table
    penalties: tuple[float, ...] = (1.2, 1.5, 0.1, 1.5)  # about minus the log of its share of the false alarms
    discounts: tuple[float, ...] = (6, 6, 1.2, 0)  # times its shortfall from `decisive_surprisal`
    decisive_surprisal: float = 5.8  # the default threshold of a small table
    notable_surprisal: float = 3  # evidence above this names a row's attributes
    compression_onsets: tuple[float, ...] = (13, 9, 13, 9)  # where evidence turns logarithmic ...
    compression_scale: float = 2.5  # ... and on what scale
    magnitude_weight: float = 4  # of the log of a flagged value's distance from the median, in spreads
    max_false_alarm_rate: float = 0.003  # the default in a small table


@dataclass(frozen=True)
class LimitsConfig:
    """Bounds on time and memory."""

    max_column_count: int = 50_000  # the search tests all pairs of columns, so wider tables are refused
    max_concurrent_column_count: int = 2000  # up to here the search starts before copies are known, and may repeat
    block_cell_count: int = 2**19  # entries of a column-by-column matrix that one step holds
    scoring_block_cell_count: int = 100_000  # cells scored together; their features fit the processor's cache


@dataclass(frozen=True)
class SearchConfig:
    """The forward search for dependent subspaces, and which of them are reported."""

    row_count: int = 4096  # the default of `search_rows`
    cell_count: int = 1_000_000  # testing all pairs is quadratic in the width, so a wide table gets fewer rows
    false_positive_rate: float = 0.0005  # the probability that one stage finds a dependency in pure noise
    tests_per_pair: int = 5  # split depths, for the Bonferroni correction
    min_corrected_column_count: int = 10  # narrower tables are corrected as if they had this many columns
    seed_z_margin: float = 2.3  # a pair is grown if its z-score is within this of significance
    extension_z_margin: float = 1.15  # the same for each further column
    parity_row_count: int = 512  # rows sampled for the parity test
    max_parity_size: int = 5  # the most columns in a parity set
    max_parity_set_count: int = 40_000_000  # of one size; more would take longer than the rest of the search
    parity_false_positive_count: float = 0.1  # expected in noise for each size; a later test removes them
    contrast_retention: float = 0.9  # a longer subspace is reported if it keeps this fraction of the best contrast


@dataclass(frozen=True)
class CostConfig:
    """Estimated seconds of one core, which size the tasks."""

    dependence_per_row: float = 1e-8  # partitioning by one subspace
    dependence_per_cell: float = 4e-10  # testing one value against that partition
    parity_per_set: float = 2e-9
    regression_per_row: float = 1e-6  # fitting one column
    scoring_per_cell: float = 3e-8
    scoring_per_subspace: float = 1e-8  # for one row
    scoring_per_term: float = 2e-11  # one squared difference


@dataclass(frozen=True)
class WordingConfig:
    """What notes and explanations say."""

    reference_row_count: int = 2000  # rows that a row is shown among
    max_searched_column_count: int = 2000  # wider results of other methods are explained without Auto's search
    neighbour_count: int = 5  # nearest ordinary rows that are shown
    max_predictor_count: int = 4  # that are named beside a suspect, outside of rules
    max_rare_count: int = 6  # attributes that are named for a row that is rare as a whole
    surprisal_retention: float = 0.9  # an attribute is dropped if the rest keep this fraction of the surprisal
    max_noted_rule_count: int = 12
    rare_fraction: float = 0.02  # a value with fewer of the others beyond it is called high or low
    interior_fraction: float = 0.1  # an extreme value with more on both sides lies in a gap
    usual_quantiles: tuple[float, float] = (0.05, 0.95)  # the range that "most rows have"
    high_rank: float = 0.95  # from here on, an ordinary row's rank is mentioned


@dataclass(frozen=True)
class AutoConfig:
    tail: TailConfig = TailConfig()
    rule_tail: TailConfig = TailConfig(max_shape=0.5)  # a heavier tail of an exact rule consists of its violations
    subspace_tail: TailConfig = TailConfig(ignored_fraction=0.015, prior_shape_deviation=0.08, shape_margin=0.5)
    whole_row_tail: TailConfig = TailConfig(ignored_fraction=0.0, prior_shape=0.5)
    cells: CellConfig = CellConfig()
    scoring: ScoringConfig = ScoringConfig()
    limits: LimitsConfig = LimitsConfig()
    search: SearchConfig = SearchConfig()
    costs: CostConfig = CostConfig()
    wording: WordingConfig = WordingConfig()


CONFIG = AutoConfig()
