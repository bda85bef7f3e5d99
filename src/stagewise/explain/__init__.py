"""Reading a fitted model: SHAP values, and its trees in words."""
