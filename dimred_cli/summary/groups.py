"""--by: each group's own counts and sums, which are gathered beside the pooled ones and merge as they do."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.errors import DataError
from dimred_cli.core.limits import MAX_GROUPS
from dimred_cli.core.text import quoted
from dimred_cli.readers.batches import Batch
from dimred_cli.rows.intake import Intake
from dimred_cli.rows.labels import class_name, sorted_labels
from dimred_cli.rows.passes import InMemoryRows
from dimred_cli.stats.missing import Reserve
from dimred_cli.stats.rows import Rows
from dimred_cli.summary.census import Census
from dimred_cli.summary.guard import Guard
from dimred_cli.summary.policy import MissingPolicy
from dimred_cli.summary.sums import Sums


@dataclass(frozen=True)
class GroupSums:
    census: Census
    sums: Sums

    def __add__(self, other: "GroupSums") -> "GroupSums":
        return GroupSums(self.census + other.census, self.sums + other.sums)


@dataclass(frozen=True)
class Groups:
    column: str
    # By label, which for a number is one spelling of it.
    parts: Mapping[str, GroupSums]
    # Where the labels are numbers, each with each way in which it is written.
    spellings: frozenset[tuple[str, str]]
    # The rows without a label.
    ungrouped: int

    @classmethod
    def of(cls, batch: Batch, rows: Rows, intake: Intake, missing: MissingPolicy, guard: Guard) -> "Groups":
        assert intake.by and rows.subgroups is not None
        _check_count(intake.by.name, len(rows.subgroup_labels))
        guard.while_grouping(len(rows.subgroup_labels), len(intake.variables), len(rows))
        without_target = replace(rows, classes=None, outcome=None)
        plain_intake = replace(intake, classes=None)
        parts = {}
        for code, positions in rows.by(rows.subgroups):
            if code >= 0:
                own = without_target.at(positions)
                as_read = replace(batch, values=batch.values.T.take(positions, axis=1).T)
                census = Census.of(as_read, own, plain_intake, missing.keeps_incomplete_rows)
                parts[rows.subgroup_labels[code]] = GroupSums(census, _batch_sums(own, missing))
        return cls(intake.by.name, parts, intake.by.spellings(batch), int((rows.subgroups < 0).sum()))

    def __add__(self, other: "Groups") -> "Groups":
        _check_count(self.column, len({*self.parts, *other.parts}))
        parts = dict(self.parts)
        for label, part in other.parts.items():
            parts[label] = parts[label] + part if label in parts else part
        return Groups(self.column, parts, self.spellings | other.spellings, self.ungrouped + other.ungrouped)

    @property
    def labels(self) -> list[str]:
        return sorted_labels(self.parts)

    def name_of(self, label: str) -> str:
        """The group as the file writes it."""
        spellings = [spelling for key, spelling in self.spellings if key == label]
        return class_name(spellings) if spellings else label

    @property
    def values_in_patterns(self) -> int:
        return sum(part.sums.patterns.held_values for part in self.parts.values() if part.sums.patterns)

    def subset(self, positions: Array) -> "Groups":
        parts = {
            label: GroupSums(part.census.subset(positions), part.sums.subset(positions))
            for label, part in self.parts.items()
        }
        return replace(self, parts=parts)


def held_rows_of(label: str, held: InMemoryRows) -> InMemoryRows:
    """One group's part of the rows in memory."""
    batches = []
    for rows in held.batches:
        if label in rows.subgroup_labels:
            batches.append(rows.at(np.flatnonzero(rows.subgroups == rows.subgroup_labels.index(label))))
    return InMemoryRows(batches)


def _batch_sums(rows: Rows, missing: MissingPolicy) -> Sums:
    """A reserve spares a group the policy's second pass. It has no covariates, for which the rows are held."""
    if missing.reads_twice and rows.design is None:
        return Sums(reserve=Reserve.of(rows, keeps_incomplete=True))
    return missing.batch_sums(rows, Rows.plain)


def _check_count(column: str, count: int) -> None:
    if count > MAX_GROUPS:
        raise DataError(
            f"--by: {quoted(column)} has over {MAX_GROUPS} different values, which is the limit on groups. Use a "
            "column with fewer, or choose among them with --where."
        )
