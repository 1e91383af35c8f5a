"""Bayesian matching of two structures, after Green and Mardia (2006).

`labelled` and `unlabelled` are the two entry points for arrays, and `files` for the command. When
the pairs are unknown, `seeds` and `search` find likely poses, `matching` and `pose` sample from
the best, and `evidence` says whether the match is more than chance.
"""
