"""Exports as shops and researchers have them: which columns are chosen, and which rows are left out."""

import re
import shlex
import struct
import uuid
from datetime import datetime, timedelta

import pandas as pd
import polars as pl
import pytest
from click.testing import CliRunner
from graphs import read, triples
from prose import documents, jsonl, saved
from shoppers import viewings
from test_history_input import by_user
from test_text_input import zstd_compress

import tru_py
from tru_py.cli.main import tru
from tru_py.core.errors import TruError
from tru_py.reading.inputs import read_input
from tru_py.reading.request import Reading

START = datetime(2023, 11, 20, 22)
ROWS = [
    (user, (7 * user + 5 * step) % 23, START + timedelta(days=9 * step + user, hours=step))
    for user in range(12)
    for step in range(6)
]
EXPECTED = {f"u{user}": [f"f{i}" for u, i, _ in ROWS if u == user] for user in range(12)}
CELLS = {
    "user": lambda user, item, when: f"u{user}",
    "item": lambda user, item, when: f"f{item}",
    "time": lambda user, item, when: when,
    "unix": lambda user, item, when: int(when.timestamp()),
    "date": lambda user, item, when: when.date(),
    "clock": lambda user, item, when: when.time(),
    "year": lambda user, item, when: when.year,
    "month": lambda user, item, when: when.month,
    "day": lambda user, item, when: when.day,
    "row": lambda user, item, when: 100 * user + item,
    "visit": lambda user, item, when: 10 * user + (when - START).days % 2,
    "title": lambda user, item, when: f"Film number {item}",
    "of item": lambda user, item, when: 1950 + item * 7 % 11,
    "released": lambda user, item, when: f"{1950 + item * 7 % 11}-01-01",
    "of user": lambda user, item, when: 150 + user,
    "joined": lambda user, item, when: f"2020-01-{user + 1:02}",
    "other time": lambda user, item, when: START + timedelta(days=user * item % 17, minutes=user),
    "other name": lambda user, item, when: f"n{(user + when.day) % 9}",
    "flag": lambda user, item, when: when.day % 2,
    "rare": lambda user, item, when: when if when.day % 5 == 0 else "",
}


def export(folder, columns, name="a.csv", headed=True, rows=ROWS[::-1]):
    """`columns` is like "user_id=user,at=time". Newest rows come first, so that only a time orders them."""
    labels, kinds = zip(*(column.split("=") for column in columns.split(",")), strict=True)
    lines = [",".join(str(CELLS[kind](*row)) for kind in kinds) for row in rows]
    return saved(folder / name, "\n".join([",".join(labels)] * headed + lines) + "\n")


def advised(path, **options):
    """The options that a refusal names, as keywords."""
    with pytest.raises(TruError) as refusal:
        read(path, **options)
    words = shlex.split(str(refusal.value).partition("; choose ")[2])
    named = [(word[2:], words[at + 1]) for at, word in enumerate(words[:-1]) if re.fullmatch(r"--\w+", word)]
    return [{name: (value,) if name == "where" else value} for name, value in named]


@pytest.mark.parametrize(
    ("columns", "said"),
    [
        (
            "user_id=user,movie_id=item,release_date=released,watched_at=time",
            "release_date, which is a trait",
        ),
        ("user=user,item=item,signup_date=joined,seen=unix", "signup_date, which is a trait of user"),
        ("customer=user,book=item,height=of user,year=of item,lent=time", "time = lent"),
        ("user=user,item=item,day=day,month=month,year=year", "time = year+month+day"),
        ("user=user,item=item,date=date,time=clock", "time = date+time"),
        ("user=user,item=item,order_date=date,order_timestamp=unix", "time = order_timestamp"),
        ("item_id=row,customer_id=user,product_id=item,created_at=time", "item_id, which never recurs"),
        ("basket_id=visit,household_id=user,product_id=item,product_name=title,at=time", "= household_id"),
        ("Name=visit,Email=user,Paid at=rare,Created at=time,Lineitem sku=item", "time = Created at"),
        ("event_timestamp=unix,user_pseudo_id=user,item_id=item,item_name=title", "unused: item_name"),
        ("user=user,item=item,rating=of item,time=time", "rating, which is a trait of item"),
    ],
    ids=range(11),
)
def test_the_values_settle_the_roles(columns, said, tmp_path):
    found = read(export(tmp_path, columns))
    assert by_user(found) == EXPECTED and found.data.ratings is None
    assert said in "\n".join(found.notes)


@pytest.mark.parametrize(
    "trait", ["release_date=released", "year=of item", "signup_date=joined", "height=of user"]
)
def test_a_trait_alone_is_no_time(trait, tmp_path):
    found = read(export(tmp_path, f"user=user,item=item,{trait}", rows=ROWS))
    assert by_user(found) == EXPECTED and found.data.times is None


def test_a_time_for_each_order_is_a_time(tmp_path):
    assert read(export(tmp_path, "order_id=user,item=item,order_date=joined")).data.times is not None


@pytest.mark.parametrize(
    ("columns", "headed"),
    [
        ("user=user,item=item,ordered=time,shipped=other time", True),
        ("user=user,product=item,video=other name,time=time", True),
        ("family_id=user,basket_id=visit,product_id=item,time=time", True),
        ("user_id=user,item_id=item,timestamp=time,source=other name,target=flag", True),
        ("a=user,b=time,c=item,d=of item", False),
        ("a=user,b=time,c=item,d=title,e=other name,f=other name", False),
    ],
    ids=range(6),
)
def test_where_two_readings_remain_the_first_advice_gives_the_histories(columns, headed, tmp_path):
    path = export(tmp_path, columns, headed=headed)
    first, *others = advised(path)
    assert by_user(read(path, **first)) == EXPECTED and others


def test_naming_some_roles_leaves_the_others_to_the_evidence(tmp_path):
    path = export(tmp_path, "Card=user,Shelfmark=item,user=flag,Lent=time")
    assert by_user(read(path, columns="user=Card,item=Shelfmark")) == EXPECTED
    assert read(path, columns="user=Card,item=Shelfmark,time=_").data.times is None


def test_a_label_asks_for_the_true_rows_of_histories(tmp_path):
    path = export(tmp_path, "user_id:token=user,item_id:token=item,label:float=flag,at=time")
    found = [read(path, **options) for options in advised(path)]
    assert [one.counts["rows"] for one in found] == [sum(when.day % 2 for *_, when in ROWS), 72, 72]
    assert all(one.format == "histories" and one.data.times is not None for one in found)


@pytest.mark.parametrize("nobody", ["", "NA", "null", "guest"])
def test_rows_with_no_user_are_counted_unless_they_are_most(nobody, tmp_path):
    path = export(tmp_path, "user=user,item=item,time=time")
    whole = path.read_text()
    found = read(saved(path, whole + f"{nobody},f1,{START}\n" * 9 + f"u1,,{START}\nu1,f1,NA\n"))
    assert by_user(found) == EXPECTED
    assert {
        f"left out: {n} with no {r}" for n, r in [("9 rows", "user"), ("1 row", "item"), ("1 row", "time")]
    } <= {*found.notes}
    [options] = advised(saved(path, whole + "".join(f"{nobody},f{n % 20},{START}\n" for n in range(99))))
    assert by_user(read(path, **options)) == EXPECTED


def test_a_user_with_most_rows_is_doubted_and_a_rare_na_is_a_name(tmp_path):
    path = export(tmp_path, "user=user,item=item,time=time")
    whole = path.read_text()
    assert by_user(read(saved(path, whole + f"NA,f1,{START}\n"))) == EXPECTED | {"NA": ["f1"]}
    saved(path, whole + "".join(f"0,f{n % 20},{START + timedelta(n)}\n" for n in range(99)))
    assert [read(path, **options).counts["users"] for options in advised(path)] == [12, 13]


def test_overlapping_exports_give_the_model_of_the_clean_one(tmp_path):
    frame = pl.DataFrame(viewings(users=60, items=60), ["user", "item", "time"], orient="row")
    clean = tru_py.compile(frame, tmp_path / "a.gguf")
    both = tru_py.compile([frame, frame[::20]], tmp_path / "b.gguf")
    assert (tmp_path / "a.gguf").read_bytes() == (tmp_path / "b.gguf").read_bytes()
    assert f"left out: {len(frame[::20])} duplicates of a row's user, item and time" in both.notes
    assert [note.split(":")[0] for note in clean.notes[-2:]] == ["ordered by time", "items do not repeat"]


def test_returns_are_not_purchases_and_na_is_no_rating(tmp_path):
    found = read(saved(tmp_path / "a.csv", "user,item,Quantity\na,x,1\na,x,-1\nb,y,NA\n"))
    assert (
        by_user(found) == {"a": ["x"], "b": ["y"]}
        and "left out: 1 return, with Quantity below 0" in found.notes
    )


def test_one_unusual_quantity_among_the_held_back_rows_compiles(tmp_path):
    rows = [(*row, 1) for row in viewings(users=80, items=60)]
    rows[-1] = (*rows[-1][:3], 2)
    assert tru_py.compile(
        pl.DataFrame(rows, ["user", "item", "time", "quantity"], orient="row"), tmp_path / "a.gguf"
    ).scores


def test_a_cell_may_hold_all_of_a_users_items(tmp_path):
    frame = pl.DataFrame({"user_id": list(EXPECTED), "items": list(EXPECTED.values())})
    frame.write_parquet(tmp_path / "a.parquet")
    frame.write_ndjson(tmp_path / "a.jsonl")
    pd.DataFrame(frame.to_dicts()).to_csv(tmp_path / "a.csv", index=False)
    frame.with_columns(pl.col("items").list.join("|")).write_csv(tmp_path / "b.csv")
    frame.select("user_id", item_id_list=pl.col("items").list.join(" ")).write_csv(
        tmp_path / "c.tsv", separator="\t"
    )
    for source in (*tmp_path.iterdir(), frame, pd.DataFrame(frame.to_dicts())):
        assert by_user(read(source)) == EXPECTED, source


@pytest.mark.parametrize(
    ("name", "header", "line", "odd"),
    [
        ("a.tsv", "user\titem\n", "u{}\t{}\n", ['"Heroes', 'Remix 12"']),
        ("a.csv", '"user";"item"\n', '"u{}";"{}"\n', ['12\\"']),
        ("a.csv", "user,item,features\n", "u{},{},0.1,0.2,0.3\n", []),
        ("a.tsv", "user\titem\n", "u{}\t{}\n", ["x"] * 70_000 + ['"odd bob" smith']),
    ],
    ids=["stray quotes", "backslashes", "wide rows", "a late quote"],
)
def test_odd_quoting_and_wide_rows_lose_no_row(name, header, line, odd, tmp_path):
    items = ["a", "b"] * 6 + odd
    found = read(
        saved(tmp_path / name, header + "".join(line.format(at % 11, item) for at, item in enumerate(items)))
    )
    assert sorted(item for own in by_user(found).values() for item in own) == sorted(
        item.replace("\\", "") for item in items
    )


def test_typed_and_partitioned_files_read_like_csv(tmp_path):
    frame = pl.read_csv(export(tmp_path, "user=user,item=item,date=date"))
    frame.cast(pl.Categorical).write_parquet(tmp_path / "categories.parquet")
    frame.cast(pl.Binary).write_parquet(tmp_path / "bytes.parquet")
    for (date,), part in frame.group_by("date"):
        (tmp_path / "hive" / f"date={date}").mkdir(parents=True)
        part.drop("date").write_parquet(tmp_path / "hive" / f"date={date}" / "part-0.parquet")
    packed = zstd_compress((tmp_path / "a.csv").read_bytes())
    saved(tmp_path / "a.csv.zst", b"P*M\x18" + struct.pack("<II", 4, len(packed)) + packed)
    assert {read(path).digest for path in tmp_path.iterdir()} == {read(frame).digest}
    name = uuid.UUID(int=5)
    assert by_user(read(pl.DataFrame({"user": [name.bytes], "item": ["x"]}))) == {str(name): ["x"]}


def test_a_short_first_history_is_no_title(tmp_path):
    lines = "1 5000\n" + "".join(f"{user} 1 2 {'3 ' * (user % 4)}4\n" for user in range(2, 1200))
    assert by_user(read(saved(tmp_path / "a.txt", lines), format="histories"))["1"] == ["5000"]


EVENTS = """user,item,Event,price,at
a,x,view,5,2024-01-01 09:00
a,y,cart,20.0,2024-01-02 09:00
a,z,buy,,2024-01-03 09:00
"""


@pytest.mark.parametrize(
    ("where", "items"),
    [
        (["event=Cart"], "y"),
        (["event=cart", "event=buy"], "yz"),
        (["event!=view", "event != buy"], "y"),
        (["price=20"], "y"),
        (["price<20"], "x"),
        (["price!="], "xy"),
        (["at<=2024-01-02"], "xy"),
        (["at=2024-01-02"], "y"),
        (["at>2024-01-01 08:00", "price>=5"], "xy"),
    ],
)
def test_where_narrows_any_kind_of_table(where, items, tmp_path):
    frame = pl.read_csv(path := saved(tmp_path / "a.csv", EVENTS), try_parse_dates=True)
    frame.write_ndjson(tmp_path / "a.jsonl")
    for source in (path, tmp_path / "a.jsonl", frame, frame.with_columns(pl.col("at").dt.epoch("s"))):
        assert by_user(read(source, where=tuple(where))) == {"a": list(items)}


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("kind=view", "no column 'kind'; it has user, item, Event"),
        ("view", "write it like"),
        ("price>cheap", "neither a number nor a date"),
        ("event>3", "line 2: the Event 'view' is not a finite number"),
        ("event=return", "left out: 3 rows by --where event=return"),
    ],
)
def test_a_condition_that_cannot_hold_is_named(where, message, tmp_path):
    done = CliRunner().invoke(
        tru, ["compile", str(saved(tmp_path / "a.csv", EVENTS)), "--dry-run", "--where", where]
    )
    assert done.exit_code == 2 and message in done.stderr


def test_where_narrows_links_and_records_of_text_and_no_plain_text(tmp_path):
    links = saved(tmp_path / "a.csv", "from,to,kind\na,b,cc\nb,c,to\n")
    assert triples(read(links, where=("kind=to",))) == [("b", "c", 1)]
    records = saved(
        tmp_path / "a.jsonl", jsonl([{"text": "ja so", "lang": "de"}, {"text": "oh yes", "lang": "en"}])
    )
    assert documents(read(records, where=("lang=en",))) == ["oh yes\n"]
    with pytest.raises(TruError, match="--where needs a table"):
        read_input([saved(tmp_path / "a.txt", "Some words.\n")], Reading(where=("lang=en",)))
