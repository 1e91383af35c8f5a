"""Posteriors for von Mises models: section 6 of Mardia's paper on rotations, form and priors."""
