"""What "auto" becomes."""
