"""The expert's thread and budget, and what users are told. A toy tracker stands in for the hazard feature's."""

import threading
from dataclasses import replace
from functools import partial

import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

from edge_app import Analyzer, load_config
from edge_app.cli import main
from edge_app.cli.demo import free_port
from edge_app.core.images import encode
from edge_app.daemon.engine import Engine
from edge_app.daemon.expert_worker import BURST_S, MOST_WAITING, CpuBudget, ExpertWorker
from edge_app.daemon.service import Daemon
from edge_app.daemon.workers import Workers
from edge_app.features import feature_named
from edge_app.features.base import Tracker
from edge_app.inference.expert import FILE_NAME
from tests.support import PATIENCE, Scene, camera, until, write_config


class Asker(Tracker):
    """Asks about each frame, and notes which threads the work and the answer were on."""

    def __init__(self, answers, setup):
        super().__init__(setup)
        self._answers, self.desk, self._task = answers, setup.expert_desk, setup.task

    def update(self, scene):
        self.desk.ask(partial(self._work, scene.frame.image), self._then)

    def _work(self, image):
        return threading.current_thread().name, self._task(image)

    def _then(self, answer):
        self._answers.append((threading.current_thread().name, *answer))


@pytest.fixture
def answers(monkeypatch):
    def make_task(resources, settings):
        expert = resources.expert
        return lambda image: [expert(image).pooled.shape] if expert else []

    noted = []
    toy = replace(feature_named("hazard"), uses_expert=True, make_task=make_task, make_tracker=partial(Asker, noted))
    monkeypatch.setattr("edge_app.features.hazard.feature.FEATURE", toy)
    return noted


@pytest.fixture
def scene(tmp_path, store):
    return Scene(tmp_path / "scene", store.floor())


def test_the_daemon_asks_on_the_experts_thread_and_answers_on_the_trackers(
    tmp_path, answers, scene, with_expert, broker, heard
):
    with Daemon(load_config(write_config(tmp_path, [scene.camera()], broker.url))):
        assert until(lambda: answers)[0] == ("urgent", "expert", [(768,)])
        assert heard.health()["expert"]["state"] == "on"


@pytest.mark.parametrize(
    ("state", "reason", "level"),
    [("missing", "aisled models fetch", "warn"), ("broken", "is damaged", "FAIL"), ("off", "turned off", "ok")],
)
def test_without_it_all_works_and_says_so(tmp_path, monkeypatch, answers, scene, broker, heard, state, reason, level):
    monkeypatch.setenv("AISLED_EXPERT_DIR", str(tmp_path))
    if state != "missing":
        (tmp_path / FILE_NAME).write_bytes(b"worn card")
    flags = ["--no-expert"] * (state == "off")
    config = str(write_config(tmp_path, [camera(scene.folder)], broker.url))
    assert CliRunner().invoke(main, ["run", "--replay", "--config", config, *flags]).exit_code == 0
    assert answers == [("MainThread", "MainThread", [])]
    health = heard.health()
    assert health["expert"]["state"] == state and bool(health["problems"]) == (state == "broken")
    assert reason in health["expert"]["reason"] and "accuracy is lower" in health["expert"]["reason"]

    result = CliRunner().invoke(main, ["analyze", "--task", "hazard", "--json", str(scene.folder), *flags])
    assert result.exit_code == 0 and reason not in result.stdout and (reason in result.stderr) == (state != "off")

    write_config(tmp_path, [camera(scene.folder)], mqtt={"embedded_port": free_port()}, expert=state != "off")
    report = CliRunner().invoke(main, ["doctor", "--config", config, "--frames", str(tmp_path)]).stdout
    assert [line.split()[0] for line in report.splitlines() if reason in line] == [level]


def test_a_task_that_has_no_use_for_it_says_nothing(tmp_path, store):
    (path := tmp_path / "floor.jpg").write_bytes(encode(store.floor()))
    assert CliRunner().invoke(main, ["analyze", "--task", "barcode", str(path)]).stderr == ""


def test_it_is_used_when_it_is_there_and_loaded_once(tmp_path, answers, with_expert, expert):
    assert Analyzer(threads=1).resources.expert is expert and Analyzer(expert=False).resources.expert is None
    assert Engine(load_config(write_config(tmp_path, [camera("/dev/video0")]))).expert_loader.expert is expert


def test_a_replaced_tracker_gets_no_answer_and_failed_work_is_counted(answers, rig, store):
    one = rig("hazard")
    one.show(store.floor(), 2)
    assert len(answers) == 4
    (runner,), late = one.pipeline.runners, []
    done, waiting = (runner.tracker.desk.ask(lambda: 1, late.append) for _ in range(2))
    one.workers.expert.step()
    runner.attach(one.engine)
    one.workers.drain()
    assert done.result() == 1 and waiting.cancelled() and not late
    runner.tracker.desk.ask(lambda: 1 / 0)
    one.workers.drain()
    assert runner.status.errors == 1 and "ZeroDivisionError" in runner.status.failure


def test_hazards_go_first_and_a_flood_drops_its_oldest():
    worker, order = Workers().expert, []
    packs = [worker.submit(partial(order.append, n), urgent=False) for n in range(MOST_WAITING + 1)]
    packs[1].cancel()
    worker.submit(partial(order.append, "late pack"), urgent=False)
    worker.submit(partial(order.append, "hazard"), urgent=True)
    assert packs[0].cancelled() and worker.waiting == MOST_WAITING + 1
    while worker.step():
        pass
    assert order == ["hazard", *range(2, MOST_WAITING + 1), "late pack"]


def test_it_stands_back_while_a_hazard_frame_waits(monkeypatch):
    monkeypatch.setattr("edge_app.daemon.workers.GIVE_WAY_S", PATIENCE)
    workers = Workers()
    workers.urgent.offer("frame", lambda: None)
    job = workers.expert.submit(lambda: "looked", urgent=True)
    workers.expert.start()
    with pytest.raises(TimeoutError):
        job.result(0.2)
    workers.urgent.step()
    assert job.result(PATIENCE) == "looked"
    workers.stopping.set()


def test_when_packs_have_used_the_budget_they_wait_and_hazards_do_not():
    now = [0]
    budget = CpuBudget(0.5, lambda: now[0])
    worker = ExpertWorker(budget, lambda: None, threading.Event())
    budget.spend(BURST_S + 1)
    pack, hazard = worker.submit(int, urgent=False), worker.submit(int, urgent=True)
    assert worker.step(budgeted=True) and not worker.step(budgeted=True) and hazard.done() and not pack.done()
    now[0] = 2.1
    assert worker.step(budgeted=True) and pack.done()


@given(st.floats(0.01, 1), st.lists(st.tuples(st.floats(0, 30), st.floats(0, 5), st.booleans()), max_size=60))
def test_no_run_of_jobs_takes_more_than_the_share_and_two_bursts(share, jobs):
    now, spent = [0.0], 0.0
    budget = CpuBudget(share, lambda: now[0])
    for pause, cost, urgent in jobs:
        now[0] += pause
        if budget.allows(urgent):
            assert spent <= now[0] * share + (2 if urgent else 1) * BURST_S + 1e-6
            now[0], spent = now[0] + cost, spent + cost
            budget.spend(cost)
