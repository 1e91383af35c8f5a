"""The matrix Fisher distribution of rotations, with density ∝ exp(tr FᵀX) on SO(p)."""
