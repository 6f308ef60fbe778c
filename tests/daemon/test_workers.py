import threading

from edge_app.daemon.workers import Workers


def test_overload_drops_frames_and_queues_none():
    worker, done = Workers().urgent, []
    for number in range(50):
        worker.offer("floor", lambda number=number: done.append(number), is_frame=True)
    while worker.step():
        pass
    assert (done, worker.dropped_frames) == ([49], 49)


def test_a_scan_stands_back_while_a_hazard_frame_waits(monkeypatch):
    monkeypatch.setattr("edge_app.daemon.workers.GIVE_WAY_S", 60)
    workers, order = Workers(), []
    workers.urgent.offer("floor", lambda: order.append("hazard"))
    scan = threading.Thread(target=lambda: (workers.give_way(), order.append("shelf")))
    scan.start()
    scan.join(0.1)
    workers.urgent.step()
    scan.join()
    assert order == ["hazard", "shelf"]
