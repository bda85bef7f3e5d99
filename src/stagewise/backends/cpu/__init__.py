"""The back end for the processor: a team of threads, running vector code."""
