"""scikit-learn's conventions around `training`."""
