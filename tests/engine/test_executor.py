"""The thread pool does every task once, and stops at the first error."""

import pytest

from boundcheck.executor import available_workers, in_turns


def for_each(action, tasks, workers):
    in_turns([map(action, [task]) for task in tasks], workers)


@pytest.mark.parametrize("workers", [1, 2, available_workers() + 3])
def test_every_task_is_done_once(workers):
    done = []
    for_each(done.append, range(500), workers)
    assert sorted(done) == list(range(500))


@pytest.mark.parametrize("workers", [1, 3])
def test_jobs_take_turns_in_their_own_order(workers):
    done = []
    in_turns([map(done.append, [(job, turn) for turn in range(50)]) for job in range(4)], workers)
    assert all([turn for owner, turn in done if owner == job] == list(range(50)) for job in range(4))
    assert workers > 1 or done[:5] == [(0, 0), (1, 0), (2, 0), (3, 0), (0, 1)]


def test_tasks_may_use_the_pool_themselves():
    done = []
    for_each(lambda _: for_each(done.append, range(5), 4), range(6), 4)
    assert len(done) == 30


@pytest.mark.parametrize("error", [KeyboardInterrupt, ZeroDivisionError])
def test_no_task_is_begun_after_an_error(error):
    begun = []

    def fail(task):
        begun.append(task)
        raise error

    with pytest.raises(error):
        for_each(fail, range(100), 2)
    assert len(begun) <= 2
