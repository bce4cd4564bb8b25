"""Search on a folder of images with one subfolder for each class, then classify new files.

The same from a shell:

    photonas search shapes --out runs/shapes
    photonas predict runs/shapes new-shapes --out predictions.csv
"""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

import photonas

SHAPES = ("cross", "disc", "frame")


def draw(shape, path, rng):
    """A made-up picture. Their sizes differ, as those of real ones do."""
    width, height = rng.integers(14, 20, 2).tolist()
    left, top = rng.integers(1, 4, 2).tolist()
    right, bottom = left + 10, top + 10
    image = Image.new("L", (width, height))
    pen = ImageDraw.Draw(image)
    if shape == "disc":
        pen.ellipse((left, top, right, bottom), fill=255)
    elif shape == "frame":
        pen.rectangle((left, top, right, bottom), outline=255, width=2)
    else:
        pen.line((left, top, right, bottom), fill=255, width=2)
        pen.line((left, bottom, right, top), fill=255, width=2)
    path.parent.mkdir(parents=True, exist_ok=True)
    image.save(path)
    return path


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    for shape in SHAPES:
        for number in range(40):
            draw(shape, Path("shapes", shape, f"{number}.png"), rng)

    # Small budgets, to be quick. Leave them out for the best model.
    budgets = {
        "population": 4,
        "generations": 1,
        "proxy_epochs": 5,
        "finalists": 0,
        "final_epochs": 20,
    }
    run = photonas.search("shapes", out="runs/shapes", workers=0, report=False, **budgets)
    print(f"Test accuracy: {run.result['test_accuracy']:.3f}")

    new = [draw(shape, Path("new-shapes", f"a-{shape}.png"), rng) for shape in SHAPES]
    for path, label in zip(new, run.predict(new), strict=True):
        print(f"{path}: {label}")
