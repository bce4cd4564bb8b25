"""A layer that is called, inspected and saved like the `merlin.QuantumLayer` that it replaces."""

import pickle
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import merlin
import perceval as pcvl
import torch
from merlin.algorithms.module import MerlinModule
from merlin.core import ProbabilityDistribution, StateVector
from merlin.measurement.autodiff import AutoDiffProcess
from torch import Tensor, nn

from photonas.errors import InputError, PhotonasError, not_a_tensor
from photonas.optics.circuit import check_input_state
from photonas.optics.convert import pickling
from photonas.optics.convert.from_merlin import MerlinParts, read_layer, with_grouping
from photonas.optics.function import simulate
from photonas.optics.plan import Plan, plan_for
from photonas.optics.superposition import superpose

DROPPED = "thetas", "_raw_output_keys", "_photon_loss_keys", "_detector_keys", "_compiled_call_impl"
FROM_PERCEVAL = "circuit", "experiment", "input_state", "noise", "detectors", "_detectors"


class Graph(NamedTuple):
    mapped_keys: list[tuple[int, ...]]
    final_keys: list[tuple[int, ...]]


class Converter(NamedTuple):
    spec_mappings: dict[str, list[str]]


class Process(NamedTuple):
    """The parts of MerLin's `computation_process` that only describe the layer. None can be set."""

    simulation_graph: Graph
    converter: Converter


class AcceleratedLayer(MerlinModule):
    """Made by `photonas.accelerate`. It shares the MerLin layer's parameters and hooks."""

    is_twin = True
    device: torch.device | None
    dtype: torch.dtype
    complex_dtype: torch.dtype

    def __init__(self, layer: Any) -> None:
        parts = read_layer(layer)
        super().__init__()
        for name, value in vars(layer).items():
            if name not in DROPPED:
                # Hooks keep their dictionaries, so that their handles still remove them.
                copied = name in ("_parameters", "_buffers", "_modules")
                self.__dict__[name] = value.copy() if copied else value
        for name in "_photon_loss_transform", "_detector_transform":
            self._modules[name] = _buffers_of(self._modules[name])
        self.output_size, self.output_keys = layer.output_size, layer.output_keys
        keys, names = layer._raw_output_keys, layer.computation_process.converter.spec_mappings
        self.computation_process = Process(Graph(keys, keys), Converter(names))
        self._plan = plan_for(parts.circuit, parts.noise)
        self._sampled_plan = plan_for(parts.sampled, parts.noise)
        self._grouped_plan = self._plan
        self._widths, self._repeats = parts.input_widths, parts.repeats
        self._amplitudes: Tensor | None = parts.amplitudes
        self._sources: Tensor | None = None
        self._names = [name for name, _ in parts.circuit.weight_sizes]

    @property
    def thetas(self) -> tuple[Tensor, ...]:
        own: Any = self._parameters  # quicker than getattr, which a parametrised weight needs
        return tuple([own[name] if name in own else getattr(self, name) for name in self._names])

    @property
    def has_custom_detectors(self) -> bool:
        return self._has_custom_detectors

    def forward(
        self,
        *inputs: Any,
        shots: int | None = None,
        sampling_method: str | None = None,
        simultaneous_processes: int | None = None,
    ) -> Any:
        """As `QuantumLayer.forward`. `simultaneous_processes` changes no value, and is ignored."""
        if shots or sampling_method:
            out = self._with_shots(inputs, int(shots or 0), sampling_method or "multinomial")
        else:
            out = self._exact(self._plan, inputs)
        return self._as_object(out) if self.return_object else out

    def set_input_state(self, input_state: Any) -> None:
        """As `QuantumLayer.set_input_state`. The number of photons cannot change."""
        state, modes = input_state, self.circuit.m
        if isinstance(state, pcvl.StateVector):
            state = StateVector.from_perceval(state, device=self.device, dtype=self.complex_dtype)
        if isinstance(state, StateVector):
            if (state.n_modes, state.n_photons) != (modes, self.n_photons):
                raise InputError(f"The state must have {modes} modes and {self.n_photons} photons.")
            self.input_state, self._amplitudes = state, state.tensor
            return
        if not isinstance(state, list | tuple | pcvl.BasicState):
            raise InputError(f"An input state cannot be a {type(state).__name__}.")
        counts = tuple(map(int, state))
        check_input_state(counts, self._plan.circuit.space)
        if (len(counts), sum(counts)) != (modes, self.n_photons):
            raise InputError(f"The state must have {modes} modes and {self.n_photons} photons.")
        self.input_state, self._amplitudes = pcvl.BasicState(counts), None
        if self._plan.noise.hom == 1:
            sources = [mode for mode, count in enumerate(counts) for _ in range(count)]
            self._sources = torch.tensor(sources, dtype=torch.int32, device="cpu")
            return
        for name in "_plan", "_sampled_plan", "_grouped_plan":
            plan = getattr(self, name)
            setattr(
                self,
                name,
                plan_for(replace(plan.circuit.general(), input_state=counts), plan.noise),
            )

    def parts(self) -> MerlinParts:
        """As it is now."""
        circuit, sampled = self._plan.circuit.general(), self._sampled_plan.circuit.general()
        if self._sources is not None:
            state = tuple(self.input_state)
            circuit, sampled = (replace(each, input_state=state) for each in (circuit, sampled))
        weights: Any = list(self.thetas)
        settings = self._amplitudes, self._repeats, self.device, self.dtype
        return MerlinParts(circuit, self._plan.noise, weights, self._widths, sampled, *settings)

    def reset(self, batch_size: int = 1) -> None:
        """MerLin's resets memristors, and there are none."""

    def detach_memristive_state(self, *, clear_history: bool = False) -> None:
        """There is none."""

    def export_config(self) -> dict[str, Any]:
        raise PhotonasError(
            "An accelerated layer has no export_config, so a MerlinProcessor cannot run it. "
            "Load its state_dict into a model that has not been accelerated."
        )

    def extra_repr(self) -> str:
        return f"modes={self.circuit.m}, inputs={self.input_size}, outputs={self._plan.outputs}"

    def __setattr__(self, name: str, value: Any) -> None:
        if name in ("measurement_strategy", "computation_space", "measurement_mapping"):
            raise AttributeError(f"Set {name} before accelerate: afterwards it would be ignored.")
        super().__setattr__(name, value)

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        described = {name: state.pop(name) for name in FROM_PERCEVAL}
        return state | {"from_perceval": pickling.dumps(described)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        described = pickle.loads(state.pop("from_perceval"))
        super().__setstate__(state | described)

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Any:
        moved = fn(torch.zeros((), device=self.device, dtype=self.dtype))
        settings = self.setup_device_and_dtype(moved.device, moved.dtype)
        self.device, self.dtype, self.complex_dtype = settings
        return super()._apply(fn, recurse)

    def _exact(self, plan: Plan, inputs: Sequence[Any]) -> Tensor:
        weights, x = self.thetas, inputs[0] if len(inputs) == 1 else None
        usual = isinstance(x, Tensor) and x.dtype is self.dtype and x.ndim == 2
        if x is None or not (usual and x.size(1) == plan.inputs):
            if isinstance(x, StateVector):
                return superpose(plan, self._rows(x.tensor), None, weights)
            if isinstance(x, Tensor) and x.is_complex():
                return superpose(plan, self._rows(x), None, weights)
            x = self._phases(inputs)
        if self._amplitudes is not None:
            out = superpose(plan, self._rows(self._amplitudes), x, weights).squeeze(0)
            return out.squeeze(1) if out.ndim == 3 else out
        sources = None if self._sources is None else self._sources.repeat(len(x), 1)
        out = simulate(plan, x, weights, sources)
        if not plan.random:
            return out
        for _ in range(self._repeats - 1):
            out = out + simulate(plan, x, weights, sources)
        out = out / self._repeats
        return out.squeeze(0) if plan.noise.hom == 1 else out  # as MerLin, for a batch of one

    def _rows(self, amplitudes: Tensor) -> Tensor:
        if amplitudes.ndim not in (1, 2):
            raise InputError(f"Amplitudes have one axis or two, not {amplitudes.ndim}.")
        rows = amplitudes.to_dense() if amplitudes.is_sparse else amplitudes
        rows = rows.to(self.device, self.complex_dtype)
        return rows if rows.ndim == 2 else rows.unsqueeze(0)

    def _phases(self, inputs: Sequence[Any]) -> Tensor:
        """(sample, input). Like MerLin, this ignores the surplus columns of a prefix's tensor."""
        widths = self._widths
        for each in inputs:
            if not isinstance(each, Tensor):
                raise not_a_tensor(each)
            if each.is_complex() or each.ndim not in (1, 2):
                raise InputError(
                    "The layer takes real tensors of one or two axes, "
                    "or else one complex tensor or StateVector."
                )
        if len(inputs) == 1 and inputs[0].shape[-1] == self._plan.inputs:
            x = inputs[0]
        elif len(inputs) != len(widths) or any(
            each.shape[-1] < width or each.shape[:-1] != inputs[0].shape[:-1]
            for each, width in zip(inputs, widths, strict=True)
        ):
            shapes = [tuple(each.shape) for each in inputs]
            raise InputError(f"The layer takes {widths} columns, and got the shapes {shapes}.")
        elif inputs:
            pairs = zip(inputs, widths, strict=True)
            x = torch.cat([each if each.shape[-1] == n else each[..., :n] for each, n in pairs], -1)
        else:
            x = torch.empty(1, 0, dtype=self.dtype, device=self.device)
        x = x if x.dtype is self.dtype else x.to(self.dtype)
        return x if x.ndim == 2 else x.unsqueeze(0)

    def _with_shots(self, inputs: Sequence[Any], shots: int, method: str) -> Tensor:
        """MerLin's rule and its random draws: no shots while the weights are being trained."""
        process = AutoDiffProcess(method)
        trained = self.training and any(each.requires_grad for each in self.parameters())
        if not process.autodiff_backend(trained and torch.is_grad_enabled(), shots > 0, shots)[0]:
            return self._exact(self._plan, inputs)
        if self._plan.amplitudes:
            raise InputError("Amplitudes cannot be measured with shots.")
        exact = self._exact(self._sampled_plan, inputs)
        if method == "multinomial":  # MerLin's own counts them one by one
            drawn = torch.multinomial(exact, shots, replacement=True)
            out = (
                torch.zeros_like(exact).scatter_add_(-1, drawn, exact.new_ones(drawn.shape)) / shots
            )
        else:
            out = process.sampling_noise.pcvl_sampler(exact, shots)
        if self._plan.circuit.measurement == "mode_expectations":
            return out @ self.measurement_mapping.mask.T
        for stage in self._probability_readout, self.measurement_strategy.grouping:
            out = out if stage is None else stage(out)
        return out

    def _as_object(self, out: Tensor) -> Any:
        sizes = {"n_modes": self.circuit.m, "n_photons": self.n_photons}
        if self._plan.circuit.measurement == "probabilities":
            return ProbabilityDistribution(out, computation_space=self.computation_space, **sizes)
        return StateVector(out, **sizes) if self._plan.amplitudes else out


class AcceleratedSimple(nn.Module):
    """What a module from `QuantumLayer.simple` becomes. The simulator does its grouping too."""

    is_twin = True
    quantum_layer: AcceleratedLayer
    post_processing: nn.Module

    @classmethod
    def convert(cls, module: Any) -> None:
        """In place, once its layer has been replaced."""
        module.__class__, layer = cls, module.quantum_layer
        vars(module).pop("circuit", None)
        module._fused = None
        if type(module.post_processing) in (merlin.ModGrouping, nn.Identity):
            circuit = with_grouping(layer._plan.circuit.general(), module.post_processing)
            layer._grouped_plan = plan_for(circuit, layer._plan.noise)
            module._fused = [layer, module.post_processing]

    @property
    def circuit(self) -> Any:
        return self.quantum_layer.circuit

    @property
    def output_size(self) -> int:
        return self._output_size  # type: ignore[return-value]

    def forward(
        self, x: Tensor, *, shots: int | None = None, sampling_method: str = "multinomial"
    ) -> Tensor:
        stages: Any = list(self._modules.values())
        layer, after = stages[:2]
        if shots or stages != self._fused or _hooked(layer) or _hooked(after):
            return after(layer(x, shots=shots, sampling_method=sampling_method))
        return layer._exact(layer._grouped_plan, (x,))


def _buffers_of(stage: Any) -> nn.Module:
    """A module with the stage's entries in a `state_dict`, and nothing else."""
    holder = nn.Module()
    for name, values in stage.state_dict().items():
        holder.register_buffer(name, values)
    return holder


def _hooked(module: nn.Module) -> bool:
    forward = module._forward_hooks or module._forward_pre_hooks
    return bool(forward or module._backward_hooks or module._backward_pre_hooks)
