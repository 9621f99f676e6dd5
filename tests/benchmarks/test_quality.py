import pytest
from click.testing import CliRunner

from benchmarks import quality
from pipeline.options import Preset, Prior


def test_prints_tables_and_writes_contact_sheet(tmp_path):
    arguments = ["--scene", "screen", "--preset", "paper", "--sensor", "colour"]
    result = CliRunner().invoke(quality.main, [*arguments, "--sheet", tmp_path / "sheet.png"])
    assert result.exit_code == 0, result.output
    header, _, row = (line.strip("| ").split(" | ") for line in result.stdout.splitlines()[2:5])
    psnr_db = dict(zip(header[1:], map(float, row[1:]), strict=True))
    assert psnr_db["paper"] > psnr_db["strength 0"] + 5
    assert "| Blink shown |" in result.stdout
    assert (tmp_path / "sheet-colour.png").is_file()


@pytest.mark.parametrize(
    ("arguments", "expected"), [([], Prior.LEARNED), (["--prior", "untrained"], Prior.UNTRAINED)]
)
def test_prior_option_reaches_pipeline(monkeypatch, arguments, expected):
    priors = {}

    def record_prior(sequence, options):
        priors[options.preset] = options.prior
        return [simulated.truth for simulated in sequence]

    monkeypatch.setattr(quality, "run_pipeline", record_prior)
    selection = ["--scene", "screen", "--preset", "fast", "--sensor", "ordinary"]
    result = CliRunner().invoke(quality.main, [*selection, *arguments])
    assert result.exit_code == 0, result.output
    assert priors[Preset.FAST] is expected
