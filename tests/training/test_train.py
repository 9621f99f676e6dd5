import pytest
import torch
from click.testing import CliRunner

from training import report, train, validation
from training.clip_stream import ClipStream
from training.network import create_initial_state
from training.trainer import NetworkTrainer, run_frame


@pytest.fixture
def batch(renderer):
    """The first two frames of four clips, so that no step depends on the recurrent state."""
    return ClipStream(renderer, batch_size=4, frame_count=2).render_batch()


def create_trainer():
    """With a learning rate from the warm-up: at the peak rate, a first step overshoots."""
    return NetworkTrainer("base", torch.tensor(2e-4), is_compiled=False)


@torch.no_grad()
def measure_loss(network, batch):
    clips, (truth, _), _ = batch
    radiance = clips.radiance[0]
    return run_frame(network, radiance, clips.cues[0], create_initial_state(radiance), truth)[1]


def test_learning_rate_warms_up_holds_and_decays():
    steps = 0, train.WARMUP_STEPS - 1, 600, 800, 999
    rates = [train.compute_learning_rate(step, 2, 1000, 400) for step in steps]
    assert rates == pytest.approx([2 / train.WARMUP_STEPS, 2, 2, 1, 2 / 400])


def test_each_step_lowers_the_loss_on_a_fixed_batch(batch):
    trainer = create_trainer()
    losses = [measure_loss(trainer.network, batch)]
    for _ in range(4):
        trainer.run_step(batch)
        losses.append(measure_loss(trainer.network, batch))
    assert (torch.stack(losses).diff() < 0).all(), losses


def test_restored_trainer_takes_the_same_step_as_the_original(batch, tmp_path):
    original, restored = create_trainer(), create_trainer()
    original.run_step(batch)
    train.save_checkpoint(tmp_path / "checkpoint.pt", 1, {"base": original})
    restored.restore_state(torch.load(tmp_path / "checkpoint.pt")["networks"]["base"])
    for trainer in (original, restored):
        trainer.run_step(batch)
    torch.testing.assert_close(restored.get_state(), original.get_state(), rtol=0, atol=0)


def test_command_resumes_from_its_checkpoint(data_directory, tmp_path, monkeypatch):
    monkeypatch.setattr(validation, "MIN_FRAME_COUNT", 2)
    path = tmp_path / "checkpoint.pt"

    def run_training(options):
        options += " --network base --no-compile"
        options += " --batch-size 4 --frames 2 --textures 2 --validation-batches 1"
        return CliRunner().invoke(train.main, [str(data_directory), str(path), *options.split()])

    assert run_training("--steps 1 --initial-weights training/weights").exit_code == 0
    first = torch.load(path)["networks"]["base"]

    result = run_training("--steps 2")
    assert result.exit_code == 0, result.output
    assert "Starting at step 1 " in result.output
    checkpoint = torch.load(path)
    second = checkpoint["networks"]["base"]
    assert checkpoint["step"] == 2
    assert {int(state["step"]) for state in second["optimizer"]["adam"].values()} == {2}
    # The warm-up rate is tiny, so restored weights barely change; new ones would be unrelated.
    torch.testing.assert_close(second["network"], first["network"], rtol=0, atol=1e-4)

    torch.save(checkpoint | {"networks": {"other": second}}, path)
    result = run_training("--steps 3")
    assert result.exit_code == 2
    assert "holds other" in result.output
    assert torch.load(path)["step"] == 2


def test_report_scores_each_skin_tone(data_directory, monkeypatch):
    monkeypatch.setattr(validation, "MIN_FRAME_COUNT", 2)
    monkeypatch.setattr(report, "TEXTURE_COUNT", 2)
    monkeypatch.setattr(report.ClipRenderer, "select_faces", lambda *_, **__: torch.arange(3))
    arguments = [str(data_directory), "training/weights/base.pt", "--batches=1", "--no-compile"]
    result = CliRunner().invoke(report.main, arguments)
    assert result.exit_code == 0, result.output
    assert tuple(line.split()[0] for line in result.output.splitlines()) == report.TONE_NAMES
