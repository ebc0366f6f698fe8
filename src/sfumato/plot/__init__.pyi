from .hierarchy import dynamic_clustering as dynamic_clustering
from .sets import fuzzy_sets as fuzzy_sets
