"""Folders of images, and NPZ files."""

import os
import zipfile

import numpy as np
import pytest
from PIL import Image

from photonas import InputError
from photonas.data import images, sources
from photonas.data.intake import Intake
from photonas.data.splits import split
from photonas.registry import Registry
from photonas_builtin.files import readers


def read(folder, fraction=0.0, **options):
    return split(sources.load(folder, Registry(), **options), str(folder), fraction, 0)


def fill(folder, size=(12, 8), mode="L", classes=("dark", "light")):
    for level, name in zip((40, 200), classes, strict=True):
        (folder / name).mkdir(parents=True)
        for i in range(4):
            Image.new("L", size, level + i).convert(mode).save(folder / name / f"{i}.png")
    return folder


def test_mixed_sizes_and_stray_files(tmp_path):
    fill(tmp_path, mode="RGB")
    (tmp_path / "dark" / "more").mkdir()
    Image.new("L", (300, 500), 50).save(tmp_path / "dark" / "more" / "large.JPG")
    Image.new("L", (5, 5)).save(tmp_path / "loose.png")
    for stray in ("README.txt", "dark/Thumbs.db", "dark/._0.png", ".DS_Store"):
        (tmp_path / stray).write_text("no image")
    (tmp_path / "light" / "loop").symlink_to(tmp_path)
    splits = read(tmp_path)
    assert np.asarray(splits.X)[:, 3, 3, 0].tolist() == [40, 41, 42, 43, 50, 200, 201, 202, 203]
    assert splits.describe() == (
        "9 images of 8 × 12 × 1, 2 classes ('dark', 'light'); 9 for training and 0 sealed for the "
        "test. Left out: 2 files of other kinds than images; 1 image with no label."
    )


def test_large_colour_images_keep_their_proportions(tmp_path):
    fill(tmp_path, (200, 100), classes=("2", "10"))
    Image.new("RGB", (200, 100), (255, 0, 9)).save(tmp_path / "2" / "red.png")
    splits = read(tmp_path)
    assert (splits.X.shape, splits.classes) == ((9, 16, 32, 3), [2, 10])
    assert np.asarray(splits.X)[-1, 0, 0].tolist() == [255, 0, 9]


def test_depth_transparency_and_orientation(tmp_path):
    Image.fromarray(np.full((4, 4), 257 * 100, np.uint16)).save(tmp_path / "deep.png")
    Image.new("RGBA", (4, 4), (0, 0, 0, 0)).save(tmp_path / "clear.png")
    ramp = np.arange(16, dtype=np.uint8).reshape(4, 4)
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(ramp)).save(tmp_path / "turned.png", exif=exif)
    paths = [tmp_path / f"{name}.png" for name in ("deep", "clear", "turned")]
    expected = [np.full((4, 4), 100), np.full((4, 4), 255), ramp]
    np.testing.assert_allclose(images.decode(paths, (4, 4, 1))[..., 0], expected, atol=1e-4)


def test_the_test_set_and_new_arrays_are_resized_as_the_training_files(tmp_path):
    splits = read(fill(tmp_path / "train"), test=fill(tmp_path / "test", (50, 50), "RGB"))
    np.testing.assert_array_equal(splits.X_test, splits.X)
    photo = np.random.default_rng(0).integers(0, 256, (30, 40, 3), np.uint8)
    Image.fromarray(photo).save(tmp_path / "photo.png")
    intake = Intake.of(splits.X)
    mixed = intake.read([photo, Image.new("L", (9, 9), 7)])
    np.testing.assert_allclose(mixed[:1], intake.read([tmp_path / "photo.png"]), atol=1.5)
    np.testing.assert_allclose(mixed[1], 7, atol=1e-4)


@pytest.mark.parametrize("keep", [0, 45])
def test_an_unreadable_image_is_named(tmp_path, keep):
    path = fill(tmp_path) / "light" / "2.png"
    path.write_bytes(path.read_bytes()[:keep])
    with pytest.raises(InputError, match=r"light/2\.png cannot be read"):
        read(tmp_path, 0.2)


def test_folders_that_are_not_classes(tmp_path):
    with pytest.raises(InputError, match="is empty"):
        read(tmp_path)
    (tmp_path / "table.csv").write_text("a,b")
    with pytest.raises(InputError, match="holds no images"):
        read(tmp_path)
    fill(tmp_path / "train"), fill(tmp_path / "test")
    with pytest.raises(InputError, match=r"splits \(test, train\), not classes"):
        read(tmp_path)
    with pytest.raises(InputError, match="no labels"):
        read(tmp_path / "train" / "dark")


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (self.path,)


def test_npz(tmp_path):
    X, y = np.arange(640).reshape(40, 4, 4), np.repeat(["gull", "tern"], 20)
    np.savez(tmp_path / "a.npz", x_train=X, y_train=y, x_test=X[:2], y_test=y[-2:])
    splits = read(tmp_path / "a.npz", 0.2)
    assert (splits.X.shape, splits.y_test.tolist()) == ((40, 4, 4), [1, 1])
    np.savez(tmp_path / "a.npz", X, y)
    with pytest.raises(InputError, match="X and y, and holds arr_0, arr_1"):
        read(tmp_path / "a.npz")
    np.savez(tmp_path / "a.npz", X=X, y=np.array([Trap(tmp_path / "ran")]))
    with pytest.raises(InputError, match="Python objects"):
        read(tmp_path / "a.npz")
    assert not (tmp_path / "ran").exists()


def test_an_archive_is_measured_before_it_is_unpacked(tmp_path, monkeypatch):
    monkeypatch.setattr(readers, "NPZ_BYTES", 10**5)
    with zipfile.ZipFile(tmp_path / "a.npz", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("X.npy", bytes(10**6))
    with pytest.raises(InputError, match="unpacks to 1,000,000 bytes"):
        read(tmp_path / "a.npz")
