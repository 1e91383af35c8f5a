"""The usual ways to cluster conformations. Both take a table with a row per member."""

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import pdist

from proteinang.stats.clusters.components import principal_components

COMPONENTS = 2  # the plane that is usually plotted and clustered
UPGMA_CUT = 0.7  # of the tree's height


def all_distances(places: np.ndarray) -> np.ndarray:
    """(members, pairs): every distance between the columns that all members have."""
    shared = places[:, ~np.isnan(places[..., 0]).any(axis=0)]
    return np.array([pdist(each) for each in shared], np.float32)


def pca_and_ward(table: np.ndarray, clusters: int) -> np.ndarray:
    """Ward's clustering of the leading components, told how many clusters there are.

    The components come from the same randomised method as ours, which is the fastest way to them.
    """
    scores = principal_components(table.T, np.ones(len(table)), COMPONENTS).scores.T
    return fcluster(linkage(scores, "ward"), clusters, "maxclust") - 1


def differences_and_upgma(table: np.ndarray) -> np.ndarray:
    """Average linkage on the summed absolute differences, cut below the top of the tree."""
    tree = linkage(pdist(table, "cityblock"), "average")
    return fcluster(tree, UPGMA_CUT * tree[-1, 2], "distance") - 1
