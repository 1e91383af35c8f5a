"""Position models, couplings, contrasts, scores and samples."""
