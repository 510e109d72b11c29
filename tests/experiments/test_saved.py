"""What version 0.2.0 stored still opens whole."""

from pathlib import Path

from boundcheck.experiments.checkpoint import RunCheckpoint


def test_a_checkpoint_of_version_0_2_opens():
    run = RunCheckpoint.load(Path(__file__).parent / "saved" / "finished-run.npz").run
    assert (run.step_size, run.batch_size, run.repeat, run.steps) == (0.1, 50, 1, 300)
    assert [window.dimension for window in run.windows] == [1.39817796293903, 1.4176056164423623, 1.4999785077276178]
