"""The read API, its exports and the incident report."""

import base64
import re
import time
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from edge_app.core.images import read_image
from edge_app.hub.record import history
from tests.hub.record.store import Device, at, event, health, hub, picture, seconds
from tests.support import until

MARKUP = "=1+1<img src=x onerror=alert(1)>"
HOUR = 3600
SLIP = datetime(2026, 7, 3, 14, 10, tzinfo=ZoneInfo("Europe/London")).timestamp()


@pytest.mark.parametrize("most_listed", [1, 100], ids=["many terms", "few terms"])
def test_words_are_found_beyond_the_newest_alerts(tmp_path, broker, heard, database, monkeypatch, most_listed):
    monkeypatch.setattr(history, "NEWEST_ROWS", 2)
    monkeypatch.setattr(history, "MOST_LISTED", most_listed)
    with hub(tmp_path, broker, database) as reader:
        for number, zone in enumerate(["Dairy 1", "Bakery", "Dairy 2", "Dairy 3", "Tills", "Tills"]):
            opened = at(SLIP + number * HOUR)
            heard.send("events/floor/hazard", event(f"a{number}", zone=zone, opened=opened, time=opened))
        until(lambda: len(reader.alerts()) == 6)
        assert [row["alert"] for row in reader.alerts(q="dairy")] == ["a3", "a2", "a0"]


def test_history_is_filtered_paged_and_exported(tmp_path, broker, heard, database):
    with hub(tmp_path, broker, database, time_zone="Europe/London") as reader:
        for number in range(1100):
            kind = {"type": "gap", "gaps": [{"box": [0, 0, 1, 1], "sku": f"{number % 5}", "name": "Crème 100%"}]}
            opened = SLIP + number // 2 * HOUR
            fields = {"state": "close", "reason": "cleaned", "opened": at(opened), "time": at(opened + 90)}
            heard.client.publish(
                "aisled/leeds/aisle-7/events/floor/x", event(f"a{number}", **fields, **(kind if number % 2 else {})), 1
            )
        heard.send("events/floor/hazard", event("odd", zone=f"{MARKUP};-2\t@3", type="smoke", cause="+44"))
        until(lambda: reader.alerts(state="open"))

        pages = [reader.get("alerts", limit=333)]
        while pages[-1]["next"]:
            pages.append(reader.get("alerts", limit=333, cursor=pages[-1]["next"]))
        rows = [row for page in pages for row in page["alerts"]]
        assert len({row["alert"] for row in rows}) == len(rows) == 1101
        assert [row["opened"] for row in rows] == sorted((row["opened"] for row in rows), reverse=True)
        wanted = [
            ({"type": "gap", "sku": "3"}, 110),
            ({"q": "CREME 100%"}, 550),
            ({"q": "1%0"}, 0),
            ({"q": "aisle 7", "type": "smoke"}, 1),
            ({"since": "2026-07-04", "until": "2026-07-04"}, 48),
            ({"since": "2026-07-03T14:10", "until": "2026-07-03T15:10+01:00"}, 2),
            ({"device": "x' OR '1'='1\0"}, 0),
        ]
        assert [len(reader.alerts(limit=1000, **query)) for query, _ in wanted] == [count for _, count in wanted]
        refused = [
            {"cursor": "x"},
            {"limit": 0},
            {"since": "3/7"},
            {"until": "9999-12-31"},
            {"tipe": "gap"},
            {"store": "york"},
            {"state": "x"},
        ]
        assert [reader.fetch("api/alerts", **query)[0] for query in refused] == [400] * len(refused)

        days = reader.get("summary", since="2026-07-03", until="2026-07-05")
        assert (days["count"], days["median_s"], [day["count"] for day in days["days"]]) == (58, 90, [10, 24, 24])
        lines = reader.csv("history.csv")
        assert (lines[0]["zone"], lines[0]["what"]) == (f"'{MARKUP};'-2\t'@3", "'+44") and len(lines) == 1101
        assert (lines[-1]["opened"], lines[-1]["minutes_to_close"]) == ("2026-07-03T13:10:00Z", "1.5")


def test_someone_slipped_in_aisle_7_on_the_3rd(tmp_path, broker, database):
    with Device(tmp_path, broker) as device, Device(tmp_path, broker, "aisle-70") as other:
        other.watch("dark", SLIP - HOUR, SLIP + HOUR, zones=["Bakery"])
        device.watch("seeing", SLIP - 2 * HOUR, SLIP - 1200)
        device.watch("covered", SLIP - 1200, SLIP - 900)
        device.watch("starting", SLIP - 601, SLIP - 600)
        device.watch("seeing", SLIP - 600, SLIP + 2 * HOUR)
        device.watch(zones=[MARKUP])
        alert = device.spill(SLIP - 120, shade=100)
        device.book.keep_picture(alert, "before", picture(50), at(SLIP - 128))
        with device.book.acting_for("Ann"):
            device.book.acknowledge(alert)
        device.book.keep_picture(alert, "after", picture(200), at(SLIP + 300))
        with device.book.acting_for(MARKUP):
            device.clean(alert, SLIP + 300, "resolved")
        with hub(tmp_path, broker, database, time_zone="Europe/London") as reader:
            until(
                lambda: (
                    not (
                        device.report()
                        or other.report()
                        or device.book.logbook.health().waiting
                        or other.book.logbook.health().waiting
                    )
                )
            )

            def answers(moment, **place):
                found = reader.get("incident", at=f"2026-07-03T{moment}", **place or {"place": "Aisle 07"})
                return (
                    found["watched"],
                    found["last_clear"] and round(seconds(found["last_clear"]) - SLIP),
                    len(found["alerts"]),
                )

            assert answers("14:10") == answers("14:10", zone="Dairy") == ("yes", -128, 1)
            assert answers("13:52") == answers("13:57") == ("no", -1200, 1)
            assert [answers("14:15:30"), answers("15:30")] == [("yes", -128, 1), ("yes", 4800, 0)]
            assert answers("14:10", place="bakery") == answers("14:10", place="aisle 9") == ("no", None, 0)
            assert answers("14:10", zone=MARKUP)[0] == "no" and answers("14:10", place="floor")[0] == "partly"
            (camera,) = reader.get("coverage", device="aisle-7", since="2026-07-03T13:10", until="2026-07-03T14:10")[
                "cameras"
            ]
            assert [one["state"] for one in camera["periods"]] == ["seeing", "covered", "offline", "starting", "seeing"]
            assert camera["periods"][2]["why"] == "The device was stopped"
            assert camera["seen_share"] == pytest.approx(5 / 6, abs=1e-4)
            assert len(reader.csv("api/coverage.csv", since="2026-07-03T13:10", until="2026-07-03T14:10")) == 6

            asked = {"at": "2026-07-03T14:10", "place": "aisle 7"}
            reader.fetch("incident", headers={"Sec-Fetch-Site": "cross-site"}, **asked)
            assert not reader.get("incidents")["incidents"]
            html = [reader.fetch("incident", **asked)[1].decode() for _ in range(2)][1]
            for words in (
                "3 Jul 2026, 14:07:52 BST",
                "Taken on by Ann",
                "closed by =1+1&lt;img",
                "The lens is covered",
                "kept from expiry since",
            ):
                assert words in html
            jpegs = re.findall(r'<img src="data:image/jpeg;base64,([^"]+)', html)
            assert [round(read_image(base64.b64decode(one)).mean()) for one in jpegs] == [50, 100, 200] and html.count(
                "<img"
            ) == 3
            (kept,) = reader.get("incidents")["incidents"]
            assert (kept["place"], seconds(kept["at"])) == ("aisle 7", SLIP)
            assert [reader.fetch("api/incidents/release", {"id": kept["id"]})[0] for _ in range(2)] == [200, 404]


def test_stock_availability_prices_and_the_refill_list(tmp_path, broker, heard, database):
    start, numbers = time.time() - 10 * HOUR, iter(range(1, 99))

    def send(hours, **fields):
        heard.send("events/floor/x", event(None, seq=next(numbers), time=at(start + hours * HOUR), **fields))

    def bay(hours, **states):
        rows = [
            {
                "sku": sku,
                "name": f"={sku}",
                "planned": 3,
                "seen": 0 if state == "out" else 3,
                "state": state,
                "since": at(start + since * HOUR),
            }
            for sku, (state, since) in states.items()
        ]
        send(hours, type="stock", bay="B1", plan="planogram", stock=rows)

    with Device(tmp_path, broker) as device, hub(tmp_path, broker, database) as reader:
        device.watch("seeing", start, start + 3 * HOUR)
        device.watch("seeing", start + 4 * HOUR, start + 8 * HOUR)
        bay(0, tea=("ok", 0), jam=("ok", 0), gone=("ok", 0))
        bay(2, tea=("out", 2), jam=("ok", 0))
        bay(6, tea=("low", 6), jam=("ok", 5))  # the hub has missed a spell in which the jam was not there
        label = {"sku": "tea", "name": "Tea", "expected": "2.49"}
        send(2, type="price", labels=[label | {"price": "2.49", "state": "right"}, {"price": "1.00"}])
        send(1, type="price", labels=[label | {"price": "1.99", "state": "wrong"}])
        for number, (aisle, name, slot) in enumerate(
            [("10", "B1", 1), ("2", "B10", 1), ("2", "B9", 12), ("2", "B9", 3)]
        ):
            gap = event(f"s{number}", device="robot", type="gap", aisle=aisle, bay=name, slot=slot)
            heard.client.publish("aisled/leeds/robot/events/floor/gap", gap, 1)
        until(lambda: len(reader.get("refill")["items"]) == 4 and not device.book.logbook.health().waiting)

        assert [one["key"][-2:] for one in reader.get("refill")["items"]] == ["s3", "s2", "s1", "s0"]
        skus = {
            one["sku"]: (one["in_stock_share"], round(one["known_s"] / HOUR))
            for one in reader.get("availability")["skus"]
        }
        assert skus == {"tea": (pytest.approx(4 / 7, abs=1e-4), 7), "jam": (1, 5), "gone": (1, 2)}
        assert [one["state"] for one in reader.get("availability", sku="tea")["skus"][0]["periods"]] == [
            "ok",
            "out",
            "low",
        ]
        assert [
            one["sku"] for one in reader.get("availability", cursor=reader.get("availability", limit=2)["next"])["skus"]
        ] == ["tea"]
        assert {(one["name"], one["state"]) for one in reader.csv("api/stock.csv")} == {
            ("'=tea", "low"),
            ("'=jam", "ok"),
        }
        assert [(one["price"], one["state"]) for one in reader.csv("api/prices.csv")] == [("2.49", "right")]
        assert len(reader.get("bays")["bays"][0]["stock"]) == 2 and len(reader.csv("api/availability.csv")) == 3


def test_a_chain_sees_every_store_and_a_store_only_its_own(tmp_path, broker, heard, database):
    with hub(tmp_path, broker, database, store=None, store_time_zones={"york": "America/New_York"}) as chain:
        for store in ("leeds", "york"):
            heard.client.publish(f"aisled/{store}/aisle-7/health", health(open_alerts=1), 1)
        heard.client.publish("aisled/york/aisle-7/events/floor/hazard", event(store="york"), 1)
        until(chain.alerts)
        stores = until(lambda: [one for one in [chain.get("stores")["stores"]] if one[1]["hazards"]])[0]
        assert [(one["store"], one["all_clear"]) for one in stores] == [("leeds", True), ("york", False)]
        assert stores[1]["time_zone"] == "America/New_York" and not chain.alerts(store="leeds")
    with hub(tmp_path, broker, database) as leeds:
        assert not leeds.alerts() and leeds.fetch("api/alert", key="york/aisle-7/a1")[0] == 404
        assert [one["store"] for one in leeds.get("stores")["stores"]] == ["leeds"]
