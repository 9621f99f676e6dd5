import pytest

import app
from app import paper_extra, platform_services
from pipeline.options import Preset


@pytest.mark.parametrize("installed", [set(), {"torch"}, {"torch", "diffusers"}])
def test_paper_is_offered_only_with_its_extra(monkeypatch, installed):
    monkeypatch.setattr(paper_extra, "find_spec", lambda name: name in installed)
    services = platform_services.create_platform_services(engine=None)
    assert services.presets[:3] == (Preset.FAST, Preset.BALANCED, Preset.BEST)
    assert (Preset.PAPER in services.presets) == ("diffusers" in installed)
    assert ("--with-paper" in services.paper_install_hint) == ("diffusers" not in installed)


@pytest.mark.parametrize(
    ("file_name", "expects_hint"),
    [("launch.py", True), ("pdprior_cam-1.dist-info/INSTALLER", True), ("unrelated", False)],
)
def test_paper_install_hint_is_hidden_in_a_bundle(monkeypatch, tmp_path, file_name, expects_hint):
    (tmp_path / "pdprior_cam-1.dist-info").mkdir()
    (tmp_path / file_name).touch()
    monkeypatch.setattr(app, "__file__", str(tmp_path / "app" / "__init__.py"))
    monkeypatch.setattr(paper_extra, "find_spec", lambda name: None)
    assert (
        bool(platform_services.create_platform_services(engine=None).paper_install_hint)
        == expects_hint
    )
