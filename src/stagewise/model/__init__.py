"""Trees as flat arrays, and prediction from them."""
