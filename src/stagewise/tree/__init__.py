"""The one tree grower: histograms, split search and row partition."""
