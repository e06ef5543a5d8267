"""The words that every layer shares: data, priors, Gaussians, predictors and errors."""
