"""The sums behind `doctor`'s capacity, on the times that are estimated for a Pi 4."""

from dataclasses import replace

from edge_app.cli.capacity import Board, Cost, Load
from edge_app.features import feature_named

PI = Board(cores=4, memory_mb=900, expert_cpu=0.5, expert_ms=2000)
HAZARD, SHELF = feature_named("hazard"), feature_named("shelf")


def test_one_worker_bounds_the_cameras_however_many_cores_there_are():
    camera = PI.load_of(HAZARD, "fixed", 2, Cost(ms=95, cpu_ms=95))
    assert PI.room_for(camera) == replace(PI, cores=64).room_for(camera) == (4, "the hazard worker")


def test_decoding_counts_against_the_processor():
    camera = PI.load_of(HAZARD, "fixed", 2, Cost(ms=10, cpu_ms=2)) + Load(processor=0.7)
    assert PI.room_for(camera) == (4, "the processor")


def test_the_expert_takes_memory_and_says_when_it_falls_behind():
    still = PI.load_of(SHELF, "fixed", 1, Cost(ms=50, cpu_ms=50))
    assert PI.described(still) == "13, limited by memory, and the expert keeps up with 5"
    alone = replace(PI, expert_ms=None)
    assert alone.described(alone.load_of(SHELF, "fixed", 1, Cost(ms=50, cpu_ms=50))) == "17, limited by memory"


def test_a_board_with_too_little_memory_carries_none():
    assert replace(PI, memory_mb=300).room_for(Load(processor=0.01)) == (0, "memory")
