"""Ordinary kriging with a fitted Matern covariance, for `method="kriging"` and for wide gaps."""
