"""Folders of images, and NPZ files."""

import os
import zipfile

import numpy as np
import pytest
from PIL import Image
from reading import read

from photonas import Dataset, InputError
from photonas.data import images
from photonas.data.intake import Intake
from photonas_builtin.files import readers


def fill(folder, size=(12, 8), mode="L", classes=("dark", "light"), levels=(40, 200)):
    for level, name in zip(levels, classes, strict=True):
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
    assert (splits.X.shape, splits.task.classes) == ((9, 16, 32, 3), (2, 10))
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
    test = fill(tmp_path / "test", (50, 50), "RGB", levels=(50, 210))
    splits = read(fill(tmp_path / "train"), test=test)
    np.testing.assert_array_equal(splits.X_test, np.asarray(splits.X) + 10)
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
    fill(tmp_path / "train")
    with pytest.raises(InputError, match="no labels"):
        read(tmp_path / "train" / "dark")


def test_a_folder_with_train_and_test(tmp_path):
    fill(tmp_path / "Train"), fill(tmp_path / "val", levels=(60, 220))
    assert np.asarray(read(tmp_path, 0.2).X_test)[0, 0, 0] == 60
    fill(tmp_path / "test", levels=(50, 210))
    (tmp_path / "test" / "dark" / "Thumbs.db").write_text("no image")
    splits = read(tmp_path, 0.2)
    assert np.asarray(splits.X)[::4, 0, 0, 0].tolist() == [40, 200]
    assert np.asarray(splits.X_test)[::4, 0, 0, 0].tolist() == [50, 210]
    assert splits.y_test.tolist() == [0] * 4 + [1] * 4
    assert "Left out: 8 files in val/; 1 file of other kinds" in splits.describe()


def test_the_size_of_files_is_told_and_can_be_set(tmp_path):
    fill(tmp_path, (128, 128))
    assert "128 × 128 pixels, are resized to 32 × 32 (--image-size" in read(tmp_path).describe()
    assert read(tmp_path, image_size=64).sample == (64, 64, 1)
    with pytest.raises(InputError, match="from 4 to 512, not 513"):
        read(tmp_path, image_size=513)
    with pytest.raises(InputError, match="resizes image files"):
        read("digits", image_size=16)
    with pytest.raises(InputError, match="limit is 512 pixels a side"):
        read(Dataset(np.zeros((2, 513, 8)), [0, 1]))


def photos(count=40, seed=0):
    return np.random.default_rng(seed).integers(0, 256, (count, 8, 10, 3), np.uint8)


def test_medmnist_keys_with_channels_first_and_one_hot_labels(tmp_path):
    X, y = photos(), np.arange(40) % 3
    parts = {"train": slice(30), "val": slice(30, 34), "test": slice(34, 40)}
    arrays = {f"{name}_images": X[rows].transpose(0, 3, 1, 2) for name, rows in parts.items()}
    arrays |= {f"{name}_labels": np.eye(3)[y[rows]] for name, rows in parts.items()}
    np.savez(tmp_path / "a.npz", **arrays)
    splits = read(tmp_path / "a.npz", 0.2)
    np.testing.assert_array_equal(splits.X, X[:30])
    np.testing.assert_array_equal(splits.X_test, X[34:])
    np.testing.assert_array_equal(Intake.of(splits.X).read(arrays["val_images"]), X[30:34])
    assert splits.y_test.tolist() == y[34:].tolist()
    assert "the arrays 'val_images', 'val_labels' (not used)" in splits.describe()


@pytest.mark.parametrize(("trained", "given"), [(255, 1), (1, 255), (16, 255), (65535, 255)])
def test_pixels_on_another_scale_are_refused(trained, given):
    X, new, y = photos() / 255 * trained, photos(20, 1) / 255, np.arange(40) % 2
    with pytest.raises(InputError, match="same scale"):
        read(Dataset(X, y), test=Dataset(new * given, y[:20]))
    intake = Intake.of(X)
    with pytest.raises(InputError, match="same scale"):
        intake.read(new[: 1 if trained < 65535 else 20] * given)
    for fine in (new * trained, new[:1] * trained / 10, 0 * new):
        np.testing.assert_array_equal(intake.read(fine), fine)


def test_a_table_of_pixels_has_a_scale_too():
    X, y = photos().reshape(40, -1), np.arange(40) % 2
    for trained, given in ((X, X / 255), (X / 255, X)):
        intake = Intake.of(read(Dataset(trained, y)).X)
        with pytest.raises(InputError, match="same scale"):
            intake.read(given[:1])
        stray = np.column_stack([[1e9], trained[:1, 1:]])
        np.testing.assert_array_equal(intake.read(stray), stray)


def test_a_nearly_black_image_is_no_other_scale():
    dark = photos(3) // 128
    np.testing.assert_array_equal(Intake.of(photos()).read(dark), dark)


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


@pytest.mark.parametrize("above", ["", "scans"])
@pytest.mark.parametrize(("count", "grouped"), [(5, True), (2, False)])
def test_subfolders_of_the_classes_are_the_groups(tmp_path, above, count, grouped):
    rng = np.random.default_rng(0)
    for patient in range(2 * count):
        folder = tmp_path / "ab"[patient // count] / above / f"patient{patient}"
        folder.mkdir(parents=True)
        for i in range(4):
            Image.fromarray(rng.integers(0, 256, (6, 6), np.uint8)).save(folder / f"{i}.png")
    splits = read(tmp_path, 0.2)
    assert ("10 subfolders stays on one side" in splits.describe()) == grouped
    assert (set(np.bincount(splits.test_rows // 4)) <= {0, 4}) == grouped
    assert read(tmp_path, 0.2, groups="none").splitter.independent
