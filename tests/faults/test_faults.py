"""A short run of every kind of fault, against real processes."""

from concurrent.futures import ThreadPoolExecutor

from tests.faults.faults import LANES
from tests.faults.invariants import violations
from tests.faults.run import AT_LEAST, run

REPLICAS = {"postgres": 2, "sqlite": 1}


def test_the_invariants_hold_under_every_kind_of_fault(tmp_path):
    def run_on(database):
        (folder := tmp_path / database).mkdir()
        size = {"replicas": REPLICAS[database], "seconds": 4, "longest_outage": 1}
        return run(folder, seed=1, faults=1, database=database, **size)

    # Both at once, since each mostly waits for leases and pauses to end.
    with ThreadPoolExecutor() as pool:
        histories = dict(zip(REPLICAS, pool.map(run_on, REPLICAS), strict=True))
    kinds = {kind for lane in LANES.values() for kind in lane}
    for database, history in histories.items():
        assert violations(history) == {}, database
        assert kinds - set(history.faults) == ({"PostgreSQL restart"} if database == "sqlite" else set())
        seen = history.exercised()
        assert {name: seen[name] for name, least in AT_LEAST.items() if seen[name] < least} == {}, database
