"""The detector as a scikit-learn estimator."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, OutlierMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from .api import detect
from .data.table import fill_masked_values, is_lazy
from .errors import translate_resource_errors
from .parameters import ParameterSpec

_CONTAMINATION = ParameterSpec("", float, low=0, high=0.5)
_MIN_OUTLIER_FRACTION = 0.001  # scikit-learn expects a fitted detector to call some row an outlier


class SubspaceOutlierDetector(OutlierMixin, BaseEstimator):
    """`detect` as a scikit-learn estimator: lower scores are more outlying, and outliers are -1.

    Every column of X is an attribute. NaN and the masked cells of a masked array are missing values.

    Parameters
    ----------
    method : str or Method, default "auto"
        The subspace search, as in `detect`.
    model : str or Model, optional
        The outlier model, as in `detect`. By default, the method's own.
    contamination : float or "auto", default "auto"
        The fraction of the fitted rows to call outliers, at most 0.5. With "auto", the scores decide, and at
        least 0.1% are outliers.
    scale : {"default", "minmax", "robust"} or None, default "default"
        How attributes are scaled, as in `detect`.
    missing : float, list or dict, optional
        The sentinels that mark missing values, as in `detect`. By default they are inferred.
    random_state : int, RandomState or None, default 0
        The seed, or a generator to draw it from.

    Attributes
    ----------
    result_ : Result
        The fitted result, with subspaces and explanations. Its scores are higher for outliers.
    offset_ : float
        `decision_function` is `score_samples` minus this.
    n_features_in_ : int
        The number of columns seen by `fit`.
    feature_names_in_ : ndarray of str
        Their names, if X was a DataFrame with string names.

    Examples
    --------
    >>> import subspace_lab as sl
    >>> X = sl.planted(200, 4).drop(columns="outlier")
    >>> detector = sl.SubspaceOutlierDetector(contamination=0.05)
    >>> int((detector.fit_predict(X) == -1).sum())
    10
    """

    def __init__(
        self,
        method: Any = "auto",
        model: Any = None,
        *,
        contamination: float | str = "auto",
        scale: str | None = "default",
        missing: Any = None,
        random_state: Any = 0,
    ) -> None:
        self.method = method
        self.model = model
        self.contamination = contamination
        self.scale = scale
        self.missing = missing
        self.random_state = random_state

    @translate_resource_errors("fitting the detector")
    def fit(self, X: Any, y: Any = None) -> Self:
        """Search the subspaces, and store the reference rows that other rows are scored against.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows to fit.
        y : None
            Ignored.

        Returns
        -------
        self

        Raises
        ------
        InputError
            If a parameter is invalid, or no column of X varies.
        ValueError
            If X is not a numeric table of at least two rows.

        Examples
        --------
        >>> import subspace_lab as sl
        >>> X = sl.planted(200, 4).drop(columns="outlier")
        >>> sl.SubspaceOutlierDetector().fit(X).result_.columns
        ('x0', 'x1', 'x2', 'x3')
        """
        is_automatic = self.contamination == "auto"
        outlier_fraction = _MIN_OUTLIER_FRACTION
        if not is_automatic:
            outlier_fraction = _CONTAMINATION.validate("contamination", self.contamination)
        seed = self.random_state
        if not isinstance(seed, int | np.integer):
            seed = check_random_state(seed).randint(2**31 - 1)
        frame = self._validate_input(X, is_fitting=True)
        result = detect(
            frame,
            self.method,
            model=self.model,
            columns=list(frame.columns),
            truth=False,
            time=False,
            missing=self.missing,
            scale=self.scale,
            seed=seed,
            progress=False,
        )
        threshold = float(np.nanquantile(result.scores.to_numpy(), 1 - outlier_fraction))
        self.offset_ = -(min(threshold, result.threshold) if is_automatic else threshold)
        self.result_ = result.with_threshold(-self.offset_)
        return self

    @translate_resource_errors("scoring rows")
    def score_samples(self, X: Any) -> np.ndarray:
        """Compute the negated outlier scores. A fitted row keeps its score, in which it is not its own neighbour.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows to score.

        Returns
        -------
        ndarray of shape (n_samples,)
            Lower is more outlying. A row with nothing to score is NaN.

        Raises
        ------
        sklearn.exceptions.NotFittedError
            If `fit` has not been called.
        ValueError
            If the columns of X differ from the fitted ones.

        Examples
        --------
        >>> import subspace_lab as sl
        >>> X = sl.planted(200, 4).drop(columns="outlier")
        >>> sl.SubspaceOutlierDetector().fit(X[:150]).score_samples(X[150:]).shape
        (50,)
        """
        check_is_fitted(self)
        frame = self._validate_input(X, is_fitting=False)
        return -self.result_.score(frame).to_numpy()

    def decision_function(self, X: Any) -> np.ndarray:
        """Compute `score_samples` minus `offset_`.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows to score.

        Returns
        -------
        ndarray of shape (n_samples,)
            Negative for outliers.

        Raises
        ------
        sklearn.exceptions.NotFittedError, ValueError
            As in `score_samples`.

        Examples
        --------
        >>> import subspace_lab as sl
        >>> X = sl.planted(200, 4).drop(columns="outlier")
        >>> int((sl.SubspaceOutlierDetector(contamination=0.05).fit(X).decision_function(X) < 0).sum())
        10
        """
        return self.score_samples(X) - self.offset_

    def predict(self, X: Any) -> np.ndarray:
        """Classify rows as outliers or inliers.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows to classify.

        Returns
        -------
        ndarray of shape (n_samples,)
            -1 for outliers, and 1 for all other rows, including those without a score.

        Raises
        ------
        sklearn.exceptions.NotFittedError, ValueError
            As in `score_samples`.

        Examples
        --------
        >>> import subspace_lab as sl
        >>> X = sl.planted(200, 4).drop(columns="outlier")
        >>> sl.SubspaceOutlierDetector().fit(X).predict(X[:2] + 100).tolist()
        [-1, -1]
        """
        return np.where(self.decision_function(X) < 0, -1, 1)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _validate_input(self, X: Any, is_fitting: bool) -> pd.DataFrame:
        if is_lazy(X) or np.ma.isMaskedArray(X):  # scikit-learn would drop the mask
            X = fill_masked_values(X)
        values = validate_data(
            self,
            X,
            reset=is_fitting,
            dtype=np.float64,
            ensure_all_finite=False,
            ensure_min_samples=2 if is_fitting else 1,
        )
        index = X.index if isinstance(X, pd.DataFrame) else None
        return pd.DataFrame(values, index, getattr(self, "feature_names_in_", None), copy=False)
