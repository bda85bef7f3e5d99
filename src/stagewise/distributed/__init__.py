"""Fitting and predicting on a Dask cluster."""
