"""A forest's trees, laid out for the voting kernel."""

from dataclasses import dataclass

import numpy as np

from lsscloud.kernels import forest
from lsscloud.kernels.simd import aligned_zeros

#: Rows that go down all the trees together.
_EXPLAINED_ROWS = 256


@dataclass(frozen=True)
class Trees:
    """The nodes of all trees end to end, as scikit-learn numbers them within each tree."""

    #: Where each tree starts, and where the last one ends.
    starts: np.ndarray
    #: Children, which come after their parent; -1 at a leaf.
    left: np.ndarray
    right: np.ndarray
    variable: np.ndarray
    threshold: np.ndarray
    #: The bootstrap weight of absences and of landslides, ``(nodes, 2)``.
    weights: np.ndarray
    rows: np.ndarray

    @classmethod
    def of(cls, estimators: list) -> "Trees":
        """The nodes of fitted scikit-learn trees that each know both classes."""
        trees = [estimator.tree_ for estimator in estimators]

        def joined(name: str, dtype: type) -> np.ndarray:
            return np.concatenate([getattr(tree, name) for tree in trees], dtype=dtype)

        weights = joined("value", float)[:, 0] * joined("weighted_n_node_samples", float)[:, None]
        return cls(
            np.cumsum([0] + [tree.node_count for tree in trees]),
            joined("children_left", np.int32),
            joined("children_right", np.int32),
            joined("feature", np.int32),
            joined("threshold", np.float64),
            np.rint(weights).astype(np.int32),
            joined("n_node_samples", np.int32),
        )

    def verify(self, variables: int) -> None:
        """Raise `ValueError` unless these are trees, as the kernels check no index."""
        sizes, nodes = np.diff(self.starts), self.left.size
        columns = (self.left, self.right, self.variable, self.threshold, self.rows)
        if not (
            self.starts[0] == 0 < sizes.min()
            and self.starts[-1] == nodes
            and all(column.shape == (nodes,) for column in columns)
            and self.weights.shape == (nodes, 2)
            and all(column.dtype.kind == "i" for column in (self.starts, *columns[:3]))
        ):
            raise ValueError("its arrays of nodes do not fit together")
        splits = np.flatnonzero(self.left >= 0)
        tree = self.tree[splits]
        children = self.starts[tree] + np.stack([self.left[splits], self.right[splits]])
        if not (
            ((children > splits) & (children < self.starts[tree + 1])).all()
            and np.bincount(children.ravel(), minlength=1).max() <= 1
            and ((self.variable[splits] >= 0) & (self.variable[splits] < variables)).all()
            and np.isfinite(self.threshold).all()
        ):
            raise ValueError("its nodes do not form trees")

    @property
    def count(self) -> int:
        return self.starts.size - 1

    @property
    def votes(self) -> np.ndarray:
        """Whether each node votes for failure. A tie does not, as in scikit-learn."""
        return self.weights[:, 1] > self.weights[:, 0]

    @property
    def tree(self) -> np.ndarray:
        """The tree of each node."""
        return np.repeat(np.arange(self.count, dtype=np.int32), np.diff(self.starts))

    def contributions(self, values: np.ndarray) -> tuple[float, np.ndarray]:
        """The share of votes as a base, and parts ``[variable, row]`` (Saabas 2014).

        Each step down a tree changes the vote that the training rows there get on average, and the
        change is put down to the variable of that split.
        """
        first, mass, parts = (
            self.starts[self.tree],
            self.weights.sum(axis=1),
            np.zeros(values.shape),
        )
        children, expected = first + np.array([self.left, self.right]), self.votes.astype(float)
        for nodes in reversed(_levels(self, self.tree)):
            below = children[:, nodes := nodes[self.left[nodes] >= 0]]
            expected[nodes] = (expected[below] * mass[below]).sum(axis=0) / mass[below].sum(axis=0)
        for start in range(0, values.shape[1], _EXPLAINED_ROWS):
            rows = np.arange(start, min(start + _EXPLAINED_ROWS, values.shape[1]))
            rows, nodes = rows.repeat(self.count), np.tile(self.starts[:-1], rows.size)
            while (going := self.left[nodes] >= 0).any():
                rows, nodes = rows[going], nodes[going]
                at = self.variable[nodes], rows
                below = children[(values[at] > self.threshold[nodes]).astype(np.intp), nodes]
                np.add.at(parts, at, expected[below] - expected[nodes])
                nodes = below
        return float(expected[self.starts[:-1]].mean()), parts / self.count


def _rounded_down(thresholds: np.ndarray) -> np.ndarray:
    """The float32 thresholds that part float32 values exactly as the float64 ones do."""
    nearest = thresholds.astype(np.float32)
    # Adding 0 clears the sign of -0, which the kernel would take to lie below 0.
    return np.where(nearest > thresholds, np.nextafter(nearest, -np.inf), nearest) + 0


class VoteCounter:
    """Counts the votes of `trees`, which split on some of `variables` variables."""

    def __init__(self, trees: Trees, variables: int) -> None:
        tree = trees.tree
        nodes = _breadth_first(trees, tree)
        self._tree_starts = np.searchsorted(tree[nodes], np.arange(trees.starts.size))
        codes = trees.votes.astype(np.uint32)
        own_votes = codes[nodes]
        codes[nodes] = forest.FIRST_SPLIT + np.arange(nodes.size) - self._tree_starts[tree[nodes]]
        self._splits = np.empty((nodes.size, 4), np.uint32)
        # A tree that is one leaf becomes a split whose sides agree.
        bare = trees.left[nodes] < 0
        for column, child in ((2, trees.left), (3, trees.right)):
            children = codes[trees.starts[tree[nodes]] + child[nodes]]
            self._splits[:, column] = np.where(bare, own_votes, children)

        variable = np.where(bare, 0, trees.variable[nodes])
        self._wire(variable, _rounded_down(trees.threshold[nodes]), variables)

    def _wire(self, variable: np.ndarray, threshold: np.ndarray, variables: int) -> None:
        """Tabulate each variable's thresholds, and point each split at its two masks."""
        tables, starts = [], [0]
        for index in range(variables):
            own = np.flatnonzero(variable == index)
            table, ranks = np.unique(threshold[own], return_inverse=True)
            coarse, fine = np.divmod(ranks, forest.FINE)
            self._splits[own, 0] = starts[-1] + (forest.FINE + coarse) * forest.WORDS
            self._splits[own, 1] = starts[-1] + fine * forest.WORDS
            tables.append(table)
            starts.append(starts[-1] + (forest.FINE + table.size // forest.FINE + 2) * forest.WORDS)
        self._thresholds, self._mask_starts = np.concatenate(tables), np.array(starts)
        self._threshold_starts = np.cumsum([0] + [table.size for table in tables])

    def votes(self, values: np.ndarray, groups: int = 1) -> np.ndarray:
        """Votes ``[group, row]`` on ``values[variable, row]``, by equal runs of trees."""
        votes = np.empty((groups, values.shape[1]), np.uint16)
        slots = forest.FIRST_SPLIT + 2 * np.diff(self._tree_starts).max()
        forest.count_votes(
            np.require(values, np.float32, ["C", "W"]),
            self._splits,
            self._tree_starts,
            self._thresholds,
            self._threshold_starts,
            aligned_zeros(self._mask_starts[-1], np.uint64),
            self._mask_starts,
            aligned_zeros(slots * forest.WORDS, np.uint64),
            np.empty((2, slots), np.uint32),
            aligned_zeros(forest.DIGITS * forest.WORDS, np.uint64),
            np.empty(forest.ROWS, np.uint32),
            votes,
        )
        return votes


def _breadth_first(trees: Trees, tree: np.ndarray) -> np.ndarray:
    """Every root and split, tree by tree and level by level."""
    nodes = np.concatenate(_levels(trees, tree))
    return nodes[np.argsort(tree[nodes], kind="stable")]


def _levels(trees: Trees, tree: np.ndarray) -> list[np.ndarray]:
    """The roots, then the splits at each depth."""
    levels = [trees.starts[:-1]]
    parents = levels[0][trees.left[levels[0]] >= 0]
    while parents.size:
        first = trees.starts[tree[parents]]
        children = np.stack([first + trees.left[parents], first + trees.right[parents]], 1).ravel()
        parents = children[trees.left[children] >= 0]
        levels.append(parents)
    return levels
