"""Where the rows live, and every pass over them."""
