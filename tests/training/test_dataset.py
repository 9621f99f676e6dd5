import pytest

from training import dataset


def test_a_tenth_of_the_names_is_held_out():
    faces = [dataset.Face(f"face-{index}", None, [], False, False) for index in range(5000)]
    assert sum(face.is_validation for face in faces) == pytest.approx(500, rel=0.15)


def test_training_and_validation_faces_are_disjoint(renderer):
    training_names, validation_names = (
        {renderer.faces[index].name for index in renderer.select_faces(is_validation)}
        for is_validation in (False, True)
    )
    assert training_names == {"fitted", "plain"}
    assert validation_names == {"held_out_1"}


def test_listed_faces_are_marked_as_having_glare(data_directory, tmp_path, monkeypatch):
    (tmp_path / "names.txt").write_text("plain\n")
    monkeypatch.setattr(dataset, "FACES_WITH_GLARE_PATH", tmp_path / "names.txt")
    assert [face.name for face in dataset.load_faces(data_directory) if face.has_glare] == ["plain"]


def test_missing_panoramas_are_reported(tmp_path):
    with pytest.raises(ValueError, match=r"has no \.jpg panorama"):
        dataset.load_environments(tmp_path)
