"""A repeat changes nothing, the same name with other contents is refused, and a copy is another."""

import shutil
import time

import pandas as pd
import pytest

import manyarms as ma
from manyarms import continuous, dueling, linear

pytestmark = pytest.mark.usefixtures("interpreted")
ARMS = linear.Arms(names=["A", "B", "C"])
BOX = continuous.Box({"heat": (20, 100), "rate": continuous.Log(1e-6, 1e-3), "mode": ["a", "b"]})


@pytest.fixture(autouse=True)
def stopped_clock(monkeypatch):
    """The coarsest of clocks, so that nothing here can rest on two times differing."""
    now = time.time()
    monkeypatch.setattr(time, "time", lambda: now)


class Sheet:
    def __init__(self, study, path, count=2, **options):
        self.study, self.path = study, path
        self.tickets = study.ask_sheet(path, count, **options)
        self.rows = pd.read_csv(path, dtype=str, keep_default_na=False).to_dict("records")

    def tell(self):
        pd.DataFrame(self.rows, dtype=object).to_csv(self.path, index=False)
        return self.study.tell_sheet(self.path)


def values(study):
    return sorted(study.history()["value"])


def test_a_row_added_to_a_sheet_counts_once_and_two_equal_ones_twice(place, tmp_path):
    sheet = Sheet(ma.Study.create(place, ARMS), tmp_path / "next.csv")
    sheet.rows.append({"arm": "C", "value": 7.1234})
    assert [sheet.tell() for _ in range(3)] == [(0, 1, 0), (0, 0, 1), (0, 0, 1)]
    sheet.rows.insert(0, {"arm": "C", "value": 7.1234})
    sheet.study = ma.Study.open(place)
    assert [sheet.tell() for _ in range(2)] == [(0, 1, 1), (0, 0, 2)]
    sheet.rows[0] |= {"value": "7.12", "note": "rounded, and noted later"}
    sheet.rows[1]["value"] = 1
    sheet.rows.reverse()
    assert sheet.tell() == (1, 0, 2) and sheet.study.observe_many(sheet.path) == 0
    assert sheet.study.tell_sheet(pd.read_csv(sheet.path).drop(columns="study")) == (0, 0, 3)
    assert values(sheet.study) == [1, 7.1234, 7.1234]


def told_with_added_rows(tmp_path):
    """The study also has an equal result that came from no sheet."""
    sheet = Sheet(ma.Study.create(None, ARMS), tmp_path / "next.csv", 1)
    added = [{"arm": "C", "value": value} for value in (7, 7, "failed")]
    sheet.rows = [sheet.rows[0] | {"value": 1}, *added]
    sheet.tell(), sheet.study.observe("C", 7), sheet.study.export(tmp_path / "out.csv")
    return sheet


@pytest.mark.parametrize("order", [("out.csv", "next.csv"), ("next.csv", "out.csv")])
def test_an_added_row_counts_once_by_its_sheet_and_by_an_export(place, tmp_path, order):
    first, second = told_with_added_rows(tmp_path).study, ma.Study.create(place, ARMS)
    for name in 2 * order:
        second.observe_many(tmp_path / name)
    assert second.observe_many(first.history()) == 0
    second.export(tmp_path / "second.csv")
    third = ma.Study.create(None, ARMS, results=tmp_path / "second.csv")
    for study in (first, second, third):
        assert [study.observe_many(tmp_path / name) for name in (*order, "second.csv")] == [0] * 3
        assert values(study) == [1, 7, 7, 7] and len(study.failures()) == 1


def test_equal_added_rows_count_twice_though_an_export_comes_in_parts(tmp_path):
    history, study = told_with_added_rows(tmp_path).study.history(), ma.Study.create(None, ARMS)
    assert [study.observe_many(history.iloc[[row]]) for row in range(4)] == [1] * 4
    assert study.observe_many(tmp_path / "next.csv") == 1  # the failure


def test_an_added_row_that_another_study_has_amended_is_refused(tmp_path):
    sheet = told_with_added_rows(tmp_path)
    study = ma.Study.create(None, ARMS, results=sheet.path)
    sheet.study.amend(-3, 8)
    with pytest.raises(ma.Conflict, match="retract -2"):
        study.observe_many(sheet.study.history())
    study.retract(-2), study.observe_many(sheet.study.history())
    assert values(study) == values(sheet.study) == [1, 7, 7, 8]


def test_an_added_row_counts_once_while_the_tickets_say_pending(tmp_path):
    sheet = Sheet(ma.Study.create(None, ARMS), tmp_path / "next.csv", 1)
    sheet.rows = [sheet.rows[0] | {"value": "pending"}, {"arm": "C", "value": 7}]
    assert sheet.tell() == (0, 1, 0)
    sheet.rows[0]["value"] = 1
    assert sheet.tell() == (1, 0, 1)


def test_an_equal_row_in_the_next_sheet_is_another_result(place, tmp_path):
    study = ma.Study.create(place, ARMS)
    for _ in range(2):
        sheet = Sheet(study, tmp_path / "next.csv", 1)
        sheet.rows = [sheet.rows[0] | {"value": 1}, {"arm": "C", "value": 7}]
        assert sheet.tell() == (1, 1, 0)
    assert values(study) == [1, 1, 7, 7]


@pytest.mark.parametrize("remedy", ["retract", "put back", "observe", "amend"])
def test_an_added_row_that_was_changed_is_refused_and_each_remedy_works(place, tmp_path, remedy):
    sheet = Sheet(study := ma.Study.create(place, ARMS), tmp_path / "next.csv")
    sheet.rows.append({"arm": "C", "value": 915})
    sheet.tell()
    sheet.rows[-1]["value"] = 91.5
    with pytest.raises(ma.Conflict, match=r"next\.csv: line 4.*retract -3.*put it back"):
        sheet.tell()
    if remedy == "put back":
        sheet.rows.append({"arm": "C", "value": 915})
    elif remedy == "observe":
        study.observe(*sheet.rows.pop().values())
    else:
        study.retract(-3) if remedy == "retract" else study.amend(-3, 91.5)
    sheet.tell(), sheet.tell()
    assert values(study) == ([91.5, 915] if remedy in ("put back", "observe") else [91.5])


def test_a_ticket_on_two_rows_is_refused_until_one_is_emptied(tmp_path):
    sheet = Sheet(ma.Study.create(None, ARMS), tmp_path / "next.csv", 1)
    sheet.rows = [sheet.rows[0] | {"value": value} for value in (1, 2)]
    with pytest.raises(ma.Conflict, match=r"line 3: .* of line 2.*empty its ticket"):
        sheet.tell()
    sheet.rows[1]["ticket"] = ""
    assert [sheet.tell(), sheet.tell()] == [(1, 1, 0), (0, 0, 2)]


def test_a_sheet_shows_four_digits_and_what_was_really_run_is_recorded(place, tmp_path, caplog):
    sheet = Sheet(study := ma.Study.create(place, BOX), tmp_path / "next.csv", 3)
    for row, ticket in zip(sheet.rows, sheet.tickets, strict=True):
        assert float(row["heat"]) == round(ticket.action["heat"], 2) != ticket.action["heat"]
        assert float(row["rate"]) == float(f"{ticket.action['rate']:.3e}")
    first, second, third = sheet.tickets
    other_mode = "a" if second.action["mode"] == "b" else "b"
    sheet.rows[0] |= {"heat": 95, "value": 1}
    sheet.rows[1] |= {"mode": other_mode, "value": 2}
    sheet.rows[2] |= {"rate": "0.00", "value": 3}
    assert [sheet.tell(), sheet.tell()] == [(3, 0, 0), (0, 0, 3)]
    assert "Ticket 1 asked for heat" in caplog.text and "Ticket 3" not in caplog.text
    run = [first.action | {"heat": 95}, second.action | {"mode": other_mode}, third.action]
    assert ma.Study.open(place).history()[list(BOX.axes)].to_dict("records") == run
    study.amend(first, 4)
    assert study.observe_many(study.history()) == 0
    sheet.rows[0]["heat"] = 96
    with pytest.raises(ma.Conflict, match=r"id 1 has heat 95\.0, not '96'.*empty its ticket"):
        sheet.tell()
    sheet.rows[0]["ticket"] = ""
    assert sheet.tell() == (0, 1, 2)


def test_a_sheet_has_no_number_that_could_be_read_as_thousands(tmp_path):
    study = ma.Study.create(None, continuous.Box({"x": (1, 3)}), continuous.HOO(horizon=100))
    cells = [row["x"] for row in Sheet(study, tmp_path / "next.csv", 40).rows]
    assert {len(cell) for cell in cells} <= {3, 4, 6, 7, 8}


def test_the_policy_learns_the_arm_that_was_really_run(place, tmp_path):
    table = pd.DataFrame({"heat": [20, 40, 60]})
    study = ma.Study.create(place, linear.Arms.from_frame(table), linear.LinUCB())
    sheet = Sheet(study, tmp_path / "next.csv", 2, available=[0])
    sheet.rows[0] |= {"heat": 50, "value": 1}
    with pytest.raises(ma.Conflict, match=r"heat 20, not '50', and 0 arms.*Put the cell back"):
        sheet.tell()
    sheet.rows[0]["heat"] = 60
    sheet.rows[1] |= {"arm": 1, "value": 2}
    assert [sheet.tell(), sheet.tell()] == [(2, 0, 0), (0, 0, 2)]
    twin = ma.Study.create(None, study.space, linear.LinUCB(), results=[(2, 1), (1, 2)])
    learnt = (
        each._journal.current().agent().state.search.estimates.ridge.theta
        for each in (study, ma.Study.open(place), twin)
    )
    assert len({tuple(theta.round(9)) for theta in learnt}) == 1


def test_a_policy_that_learns_only_from_its_choices_takes_no_other_arm(tmp_path):
    study = ma.Study.create(None, ARMS, linear.Exp2(), horizon=100)
    sheet = Sheet(study, tmp_path / "next.csv", 1)
    sheet.rows[0] |= {"value": 1, "arm": "A" if sheet.rows[0]["arm"] == "B" else "B"}
    with pytest.raises(ma.InputError, match=r"ticket 1 asked for arm .*: Exp2 cannot learn"):
        sheet.tell()
    assert study.pending() == sheet.tickets


def test_an_arm_that_was_not_drawn_has_no_probability(tmp_path):
    study = ma.Study.create(None, linear.ContextArms(["A", "B"], numbers=["age"]))
    sheet = Sheet(study, tmp_path / "next.csv", 2, context={"age": 30})
    sheet.rows[0] |= {"value": 1, "arm": "A" if sheet.rows[0]["arm"] == "B" else "B"}
    sheet.rows[1] |= {"value": 1, "age": 31}
    with pytest.raises(ma.Conflict, match=r"age 30.*not '31'.*empty the row's ticket and cancel"):
        sheet.tell()
    sheet.rows[1]["ticket"] = ""
    study.cancel(2), study.tell(study.ask({"age": 1}), 1), sheet.tell()
    assert study.history()["probability"].notna().tolist() == [True, False, False]
    assert study.history()["age"].tolist() == [1, 30, 31]


def test_failed_as_a_value_fails_the_ticket(place, tmp_path):
    sheet = Sheet(study := ma.Study.create(place, ARMS), tmp_path / "next.csv", 2)
    sheet.rows[0] |= {"value": "Failed", "Reason": "it boiled over"}
    sheet.rows[1] |= {"value": 3}
    sheet.rows.append({"arm": "C", "value": "failed"})
    assert [sheet.tell(), sheet.tell()] == [(2, 1, 0), (0, 0, 3)]
    failures = ma.Study.open(place).failures()
    assert failures[["id", "reason"]].to_numpy().tolist() == [[1, "it boiled over"], [-5, ""]]
    assert values(study) == [3] and study.pending() == [] and study.ask().id == 3
    sheet.rows[0]["value"] = 5
    with pytest.raises(ma.Conflict, match="ticket 1 failed; to change that, use amend"):
        sheet.tell()
    study.amend(1, 5), study.retract(-5)
    assert sheet.tell() == (0, 0, 3) and study.failures().empty


def test_an_item_may_be_called_failed(tmp_path):
    sheet = Sheet(ma.Study.create(None, dueling.Items(["failed", "b"])), tmp_path / "next.csv", 1)
    sheet.rows[0]["value"] = "failed"
    assert sheet.tell().told == sheet.study.result_count == 1


def test_a_key_takes_no_other_contents(place):
    study, rows = ma.Study.create(place, ARMS), [("A", 1), ("B", 2), ("A", 3)]
    asking = {"count": 2, "available": ["A", "B"], "tags": {"by": "Al"}, "key": "ask"}
    tickets = study.ask_many(**asking)
    study.observe_many(rows, key="many"), study.observe("A", 1, tags={"by": "Al"}, key="one")
    study = ma.Study.open(place)
    assert study.ask_many(**asking | {"available": ["B", "A"]}) == tickets
    assert study.observe_many(rows, key="many") == 3
    changes = {"count": 1}, {"count": 3}, {"available": ["A"]}, {"available": None}
    for change in (*changes, {"tags": None}, {"distinct": True}, {"key": "many"}):
        with pytest.raises(ma.Conflict, match="used for another request; give each its own"):
            study.ask_many(**asking | change)
    for other in (rows[:2], [*rows, ("A", 1)], [*rows[:2], ("A", 4)], rows[::-1], []):
        with pytest.raises(ma.Conflict, match="used for another"):
            study.observe_many(other, key="many")
    for key in ("ask", "many", "one"):
        with pytest.raises(ma.Conflict, match="used for another"):
            study.observe("A", 1, key=key)
    assert (study.result_count, study.pending()) == (4, tickets)
    assert study.observe_many(rows[:2], key="its own") == 2


def test_retries_are_known_though_the_clock_stands_still(place):
    study = ma.Study.create(place, ARMS)
    first = [study.ask_many(1 + key % 3, key=str(key)) for key in range(10)]
    assert [study.ask_many(1 + key % 3, key=str(key)) for key in range(10)] == first


@pytest.mark.parametrize("way", ["export", "history"])
@pytest.mark.parametrize("copy", ["backup", "file"])
def test_a_copy_that_has_gone_its_own_way_is_another_study(place, tmp_path, copy, way):
    study = ma.Study.create(place if copy == "backup" else tmp_path / "first.db", ARMS)
    study.tell(study.ask(), 9), study.observe("A", 8)
    if copy == "backup":
        study.backup(tmp_path / "copy.db")
    else:
        shutil.copy(tmp_path / "first.db", tmp_path / "copy.db")
    other = ma.Study.open(tmp_path / "copy.db")
    assert (other.id == study.id) == (copy == "file")
    for each in (study, other):
        each.tell(each.ask(), 1), each.tell(each.ask(), 1), each.observe("B", 1)

    def rows_of(each):
        if way == "history":
            return each.history()
        each.export(path := tmp_path / f"{id(each)}.csv")
        return path

    assert [study.observe_many(rows_of(other)) for _ in range(2)] == [3, 0]
    assert [other.observe_many(rows_of(study)) for _ in range(2)] == [3, 0]
    assert study.observe_many(rows_of(other)) == 0
    assert values(study) == values(other) == [1] * 6 + [8, 9]


def test_a_backup_takes_the_sheets_from_before_it_and_no_later_one_answers_it(place, tmp_path):
    before = Sheet(study := ma.Study.create(place, ARMS), tmp_path / "before.csv", 1)
    study.backup(tmp_path / "copy.db")
    after, copy = Sheet(study, tmp_path / "after.csv", 1), ma.Study.open(tmp_path / "copy.db")
    own = copy.ask()
    for sheet, taken in ((before, (1, 0, 0)), (after, (0, 1, 0))):
        sheet.study, sheet.rows[0]["value"] = copy, 1
        assert [sheet.tell(), sheet.tell()] == [taken, (0, 0, 1)]
    assert copy.pending() == [own]


def test_another_studys_export_counts_once_as_it_grows(place, tmp_path):
    source, study = ma.Study.create(None, ARMS), ma.Study.create(place, ARMS)
    for value in (1, 1, 2):
        source.observe("A", value), source.export(path := tmp_path / "out.csv")
        assert study.observe_many(path) == 1
    source.amend(-3, 5), source.export(path)
    with pytest.raises(ma.Conflict, match=r"gives 5.* result -3 already has .* use amend"):
        study.observe_many(path)
    study.amend(-3, 5)
    assert study.observe_many(path) == 0
    assert study.observe_many(pd.read_csv(path).drop(columns="study")) == 3
    assert study.observe_many(study.history()[["arm", "value"]]) == 6
    other = ma.Study.create(None, ARMS, results=source.history().drop(columns="ticket"))
    assert not any(name.startswith("study") for name in other.history())


def test_a_late_result_replaces_the_value_of_an_expired_ticket(place, tmp_path):
    study = ma.Study.create(place, ARMS)
    study.ask(tags={"user": "u1"}), study.ask()
    sheet = Sheet(study, tmp_path / "next.csv", 1)
    study.cancel(2), study.expire(0, value=0)
    study.export(tmp_path / "before.csv")
    for key in (1, 2):
        with pytest.raises(ma.Conflict, match="late=True"):
            study.tell(key, 1)
        for _ in range(2):
            study.tell(key, 1, tags={"page": "cart"}, late=True)
    for other in (0, 2):
        with pytest.raises(ma.Conflict, match="already has the result 1"):
            study.tell(1, other, late=True)
    sheet.rows[0] |= {"value": 1, "page": "paper"}
    assert sheet.tell() == (1, 0, 0) and study.observe_many(tmp_path / "before.csv") == 0
    history = ma.Study.open(place).history().sort_values("id").fillna({"user": ""})
    expected = [[1, "u1", "cart"], [1, "", "cart"], [1, "", "paper"]]
    assert history[["value", "user", "page"]].to_numpy().tolist() == expected


def test_a_result_of_run_replaces_the_value_that_its_ticket_expired_with():
    study = ma.Study.create(None, ARMS)
    study.run(lambda arm: study.expire(0, value=0) + 4, 2)
    assert values(study) == [5, 5]


def test_a_ticket_may_be_typed_into_another_sheet_and_a_slip_is_refused(tmp_path):
    earlier = (study := ma.Study.create(None, ARMS)).ask()
    sheet = Sheet(study, tmp_path / "next.csv", 1)
    sheet.rows.append(sheet.rows[0] | {"ticket": 11, "arm": earlier.action, "value": 5})
    with pytest.raises(ma.UnknownTicket, match="line 3: there is no ticket 11"):
        sheet.tell()
    sheet.rows[1]["ticket"] = 1
    assert sheet.tell() == (1, 0, 0) and study.pending() == sheet.tickets


def test_ids_that_someone_added_to_a_sheet_are_not_its_tickets(tmp_path):
    sheet = Sheet(study := ma.Study.create(None, ARMS), tmp_path / "next.csv", 2)
    for row, sample in zip(sheet.rows, (2, 1), strict=True):
        row |= {"value": 10 * sample, "id": sample, "time": "2024-05-31 10:00"}
    assert [sheet.tell(), sheet.tell()] == [(2, 0, 0), (0, 0, 2)]
    assert study.history()[["ticket", "value", "id_"]].to_numpy().tolist() == [
        [1, 20, 2],
        [2, 10, 1],
    ]
