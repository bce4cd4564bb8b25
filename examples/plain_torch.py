"""The photonic layer in a plain torch model, with an ordinary training loop."""

import torch
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

import photonas

torch.manual_seed(0)
torch.set_num_threads(1)  # tensors this small gain nothing from threads

X, y = load_digits(return_X_y=True)
parts = train_test_split((X / 16).astype("float32"), y, test_size=0.2, stratify=y, random_state=0)
X_train, X_test, y_train, y_test = map(torch.from_numpy, parts)

model = nn.Sequential(
    nn.Linear(64, 8),  # 8 phases, in radians
    photonas.PhotonicLayer(input_size=8, output_size=32),  # 9 modes and 5 photons
    nn.BatchNorm1d(32),  # the probabilities sum to 1, so each is small
    nn.Linear(32, 10),
)
optimiser = torch.optim.Adam(model.parameters(), lr=0.01)
loader = DataLoader(TensorDataset(X_train, y_train), batch_size=64, shuffle=True)

for _ in range(15):
    for images, labels in loader:
        optimiser.zero_grad()
        nn.functional.cross_entropy(model(images), labels).backward()
        optimiser.step()

with torch.no_grad():
    accuracy = (model.eval()(X_test).argmax(1) == y_test).float().mean()
print(f"Test accuracy: {accuracy:.3f}")
