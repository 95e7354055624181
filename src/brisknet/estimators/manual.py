"""The parts of the estimators' docstrings that they share."""

_SHARED = """
    alpha : float
        L2 penalty: alpha / 2 times the sum of squared weights is added to the summed row losses.
    learning_rate_init : float, optional
        For "adam", "bp" and "momentum"; the first step of "abp" and "rprop". Each has a default.
    momentum : float
        For "momentum" and "abp".
    weight_decay, batch_size, beta_1, beta_2, epsilon
        AdamW's settings. The first two follow the data unless given.
    max_iter : int
        The most epochs.
    tol, n_iter_no_change
        Stop when the watched loss has not fallen by the share `tol` for that many epochs. With
        `tol=0` and `early_stopping=False`, all `max_iter` epochs run.
    loss_goal, error_goal : float, optional
        Stop at this training loss; or at this share of wrong labels, or this RMSE in each target's
        units, on the training rows.
    early_stopping, validation_fraction
        Watch the loss on a held-out share of the rows, and keep the best epoch.
    holdout : {"random", "tail"}
        "tail" holds out the last rows, for data in time order.
    refit : bool
        After stopping, train a little more on all rows, the held-out ones included.
    clip : float or None
        Inputs beyond this many deviations bend, and stay below twice that. None turns it off.
    missing_values : value or list, optional
        Codes or words that mean a gap, such as -999. None, "" and NaN always do.
    date_order : {None, "dmy", "mdy"}
        For text dates that do not show whether the day comes first.
    dtype : {"float32", "float64"}
        Training precision. Rows other than float32 are always predicted in float64.
    device : {"cpu", "cuda"}
        "cuda" runs the batch solvers, searches and predictions on an NVIDIA GPU. "auto" is then
        "lbfgs", except in a search.
    n_jobs : int, optional
        Threads; by default every core that the process may use. It never changes the result.
    random_state : None, int or NumPy generator
    warm_start : bool
        `fit` goes on from the last fit, on all the rows that it is given.
    verbose : int
        1 shows a progress bar on standard error.

    Attributes
    ----------
    model_ : the encoding, network and decoding, as plain data
    loss_curve_, validation_loss_curve_ : one value an epoch, on scaled targets
    n_iter_, best_epoch_, solver_
    loss_ : the training loss of the best epoch
    stop_reason_ : "goal", "validation", "converged" or "max_iter"
    n_evaluations_, evaluations_ : passes over the training rows, in all and by kind
    effective_parameters_ : how many weights the data determine, by "bayes"; otherwise None
    best_validation_score_ : `score` on the validation rows at the best epoch, or None
    n_features_in_, feature_names_in_"""

_FOR_CLASSES = """
    class_weight : None, "balanced" or dict
        Weighs the training and the stopping loss. Probabilities then follow the weighted classes.
    threshold : float, optional
        Predict the second of two classes above this probability. It may be set after `fit`."""
_CLASSES = "\n    classes_ : the sorted labels; for multi-label, the columns' numbers"


def manual(summary: str, parameters: str, classifier: bool) -> str:
    head = f"{summary}\n\n    Parameters\n    ----------{parameters}"
    return f"{head}{_FOR_CLASSES * classifier}{_SHARED}{_CLASSES * classifier}\n    "
