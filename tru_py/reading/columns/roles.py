"""Which column has which role. Names propose, values object, and if two columns remain tru asks."""

import re
import shlex
from collections.abc import Container
from dataclasses import dataclass, field
from typing import NoReturn

import polars as pl

from tru_py.core.errors import TruError
from tru_py.reading.columns.cells import as_names, exploded
from tru_py.reading.columns.evidence import agree, is_dated, objection, owners_of_visits, quantity_role
from tru_py.reading.columns.headers import (
    BY_VALUES,
    ROLES,
    VISITS,
    Roles,
    key,
    named_pairs,
    ranked,
    users_and_items,
    words,
)
from tru_py.reading.columns.numbers import first_numbers
from tru_py.reading.columns.requests import columns_option
from tru_py.reading.columns.times import holds_dates
from tru_py.reading.formats.fields import mean_words
from tru_py.reading.formats.table import Table

_PHRASE = 4  # words
_HEADING = re.compile(r"[^\W\d][^\d/@]*\d?")  # a name that could head a column
_OF_ROWS = re.compile(r"|unnamed0|column\d+|index|indexlevel0|key|row|no|label|type")  # these count nothing
_OF_TRUTH = re.compile(r"(is|has)?(label|class|y|sign|truth|exists|positive|clicked|click|liked|)")

Known = Container[str]  # the items of the model that the rows are added to


@dataclass
class Choice:
    """The roles of one table, as they are chosen. The column "" says that there is none."""

    table: Table
    frame: pl.DataFrame
    of_histories: bool
    format_given: bool
    whole: bool  # whether these are all the rows, so that they must make sense by themselves
    roles: Roles
    known: Known | None = None
    passed_over: dict[str, str] = field(default_factory=dict)  # columns, each with the reason

    def free(self) -> list[str]:
        taken = {part for label in self.roles.values() for part in (label, *label.split("+"))} | {
            *self.passed_over
        }
        return [column.name for column in self.frame if column.name not in taken and column.count()]

    def option(self, of_histories: bool | None = None, **changes: str) -> str:
        kind = self.of_histories if of_histories is None else of_histories
        return columns_option(self.roles | changes, self.frame.columns, kind, self.table.headed)

    def ask(self, doubt: str, *options: str) -> NoReturn:
        raise TruError(f"{self.table.name}: {doubt}; choose {' or '.join(options)}")

    def candidates(self, role: str) -> dict[str, int]:
        """Each with its rank, the best first. Dates rank above numbers that are only named like a time."""
        named = ranked(ROLES[role] if self.of_histories else role, free := self.free())
        if role == "target" and self.known is not None and len(named) > 1:
            held = {
                label: sum(name in self.known for name in as_names(self.frame[label][:100]).drop_nulls())
                for label in named
            }
            return {(best := max(held, key=held.__getitem__)): named[best]}
        if role != "time":
            return named
        joined = [label for label in free if "+" in label and {*label.split("+")} <= {*free}]
        dated = [label for label in free if label in joined or is_dated(self.frame[label])]
        ranks = {label: max(rank, BY_VALUES) for label, rank in named.items()}
        ranks |= {
            label: min(named.get(label, BY_VALUES), 1 if label in joined else BY_VALUES) for label in dated
        }
        parts = {part for label in joined for part in label.split("+")}
        return {label: ranks[label] for label in sorted(ranks, key=ranks.__getitem__) if label not in parts}

    def weigh(self, role: str) -> None:
        """Give the role to the best-named column whose values do not object, if the next agrees with it."""
        ranks, kept, reasons = self.candidates(role), list[str](), dict[str, str]()
        for label, rank in ranks.items():
            if kept and rank > ranks[kept[0]]:
                break
            sure = min(rank, ranked("time", [label]).get(label, rank))
            if reason := objection(self.frame, self.roles, role, label, sure, self.of_histories):
                reasons[label] = reason
            else:
                kept.append(label)
        if role in ("source", "target") and reasons:
            label, reason = next(iter(reasons.items()))
            if not kept or (role == "source" and ranks[kept[0]] == VISITS > ranks[label]):
                if self.whole:
                    self._ask_against(role, label, reason, kept)
                kept, reasons = [label], {}
        if rivals := [label for label in kept[1:] if not agree(self.frame, role, kept[0], label)]:
            options = (self.option(None, **{role: label}) for label in (kept[0], *rivals))
            self.ask(f"{' and '.join([kept[0], *rivals])} could each be the {ROLES[role]}", *options)
        if kept:
            fullness = pl.Series.n_unique if role == "time" else pl.Series.count
            self.roles[role] = max(kept, key=lambda label: fullness(self.frame[label]))
        self.passed_over |= reasons

    def _ask_against(self, role: str, label: str, reason: str, others: list[str]) -> NoReturn:
        options = [self.option(None, **{role: other}) for other in (*others, label)]
        if reason.endswith("in most rows"):
            options.insert(0, "--where " + shlex.quote(f"{label}!={as_names(self.frame[label]).mode()[0]}"))
        self.ask(f"{label} {reason}, so another column may be the {ROLES[role]}", *options)

    def ends_by_name(self) -> None:
        labels = self.frame.columns
        graphs = [pair for pair in named_pairs(labels) if pair != users_and_items(labels)]
        if self.of_histories and (len(users_and_items(labels)) == 2 or not graphs):
            for role in ("target", "source"):
                if role not in self.roles:
                    self.weigh(role)
        elif pairs := (graphs if self.format_given else []) or named_pairs(labels):
            self.roles = dict(zip(ROLES, pairs[0], strict=False)) | self.roles

    def ends_by_place(self, missing: list[str]) -> None:
        """The first columns that hold names, unless the table reads as well in another way."""
        named = [
            *ranked("time", free := self.free()),
            *ranked("rating" if self.of_histories else "weight", free),
        ]
        if (
            self.table.headed and len(free) > 2 and free[0] in ("column 1", "Unnamed: 0")
        ):  # the index of pandas
            self.passed_over[free.pop(0)] = "numbers the rows"
        dates = [label for label in free if holds_dates(self.frame[label])]
        free = [label for label in free if label not in (*dates, *named)]
        if len(free) < len(missing):
            raise TruError(f"{self.table.name} has no two columns of names; name them with --columns")
        self.roles |= dict(zip(missing, free, strict=False))
        first, second = ends = [self.roles["source"], self.roles["target"]]
        sources, targets = (as_names(self.frame[end]) for end in ends)
        numbers = [names.head(1000).cast(pl.Int64, strict=False) for names in (sources, targets)]
        between = self.frame.columns[self.frame.columns.index(first) : self.frame.columns.index(second)]
        if len(free) > 4 or ({*dates} & {*between} and not self.of_histories):
            options = [self.option(kind, time="".join(dates[:1])) for kind in (True, False)]
            doubt = f"cannot tell which columns to use; the first names are in {first} and {second}"
            self.ask(
                doubt, *options[: 2 - self.of_histories], "other --columns, --text-field or --format walks"
            )
        if len(missing) == 2 < len(free) and len(sources) > 3 and numbers[0].diff()[1:].eq_missing(1).all():
            self.ask(
                f"{first} may only number the rows", self.option(source=second, target=free[2]), self.option()
            )
        top = [sources[0] or "", targets[0] or ""]
        worded = not self.table.headed and all(map(_HEADING.fullmatch, top))
        if worded and len(sources) > 2 and pl.concat([sources, targets]).is_in(top).sum() == 2:
            options = [
                f"{self.option()} if it is a link,",
                f"--columns {shlex.quote(','.join(top))} if it is the header",
            ]
            self.ask("the names of its first row occur in no other", *options)
        of_kinds = users_and_items(ends) or all("id" in words(label) for label in ends)
        if of_kinds and not (self.format_given or self.of_histories or any(c.null_count() for c in numbers)):
            options = [f"{self.option()} if they are,", "--format histories if they are a user and an item"]
            self.ask(f"{first} 1 and {second} 1 may be the same node", *options)
        for role in missing if self.of_histories and self.whole else ():
            if reason := objection(self.frame, self.roles, role, self.roles[role], VISITS, True):
                self._ask_against(role, self.roles[role], reason, free[len(missing) :])

    def place_numbers(self, labels: list[str]) -> None:
        """A weight or a time for each of these columns, which no name explains."""
        guesses = {label: quantity_role(self.frame, self.roles, label) for label in labels}
        for label in sorted(labels, key=lambda label: guesses[label] is None):
            if objection(self.frame, self.roles, "weight", label, 0, self.of_histories):
                continue
            if (numbers := first_numbers(self.frame[label])) is None:
                self.ask(
                    f"{label} holds names too", self.option(), self.option(target=label), "--format walks"
                )
            role = guesses[label] or ("weight" if "time" in self.roles else None)
            if not (numbers != 0).any():
                continue
            if role is None or role in self.roles:
                options = [self.option(weight=label), self.option(time=label), self.option()]
                self.ask(f"{label} could be a weight or a time, or neither", *options)
            self.roles[role] = label

    def check_sense(self) -> None:
        """Ask about a label of truth, a visit whose customer is there too, and names that may be text."""
        source, target = self.roles["source"], self.roles["target"]
        for label in (
            label for label in self.free() if _OF_TRUTH.fullmatch(key(label)) and "id" not in words(label)
        ):
            if (values := first_numbers(self.frame[label])) is not None and set(values) in ({0, 1}, {-1, 1}):
                narrowed = ["--where " + shlex.quote(f"{label}>0")] * self.of_histories
                self.ask(
                    f"{label} may tell which rows are true",
                    *narrowed,
                    self.option(weight=label),
                    self.option(),
                )
        if ranked("user", [source]).get(source) == VISITS and (
            owners := owners_of_visits(self.frame, self.roles)
        ):
            options = [self.option(source=label) for label in (*owners, source)]
            self.ask(f"each {source} has one {owners[0]}, which may be the user", *options)
        ends = [] if self.format_given or self.of_histories else self.frame[[source, target]].get_columns()
        for column, other in (ends, ends[::-1]) if [end.dtype for end in ends] == [pl.String] * 2 else ():
            phrases = len(column) > 2 and mean_words(column.head(500).drop_nulls().to_list()) >= _PHRASE
            if phrases and column.n_unique() > 0.9 * len(column) and not column.is_in(other.implode()).any():
                self.ask(
                    f"{column.name} may hold text", self.option(), f"--text-field {shlex.quote(column.name)}"
                )

    def complete(self) -> Roles:
        """Each role that has a column."""
        ends_given = {"source", "target"} <= {*self.roles}
        self.ends_by_name()
        if missing := [role for role in ("source", "target") if role not in self.roles]:
            self.ends_by_place(missing)
        if (lists := self.frame[self.roles["target"]]).dtype == pl.List:
            self.frame = exploded(self.frame, lists.name)
        for role in ("weight", "time"):
            if role not in self.roles:
                self.weigh(role)
        if not ends_given and not self.table.nodes:
            self.check_sense()
        free = [
            label
            for label in self.free()
            if missing or not (_OF_ROWS.fullmatch(key(label)) or "id" in words(label))
        ]
        lone = len(free) == 1 and len(self.roles) == 2 and not (self.of_histories or self.table.nodes)
        if missing or (lone and first_numbers(self.frame[free[0]]) is not None):
            self.place_numbers(free)
        return {role: label for role, label in self.roles.items() if label}
