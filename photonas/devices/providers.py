"""A platform of Quandela's cloud or of Scaleway: its state, its prices and its session.

Every use of Perceval's private names is here.
"""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import perceval as pcvl
from perceval.providers import quandela, scaleway
from perceval.providers.rpc_based_communication_layer import RPCBasedCommunicationLayer

from photonas.devices.billing import QUANDELA, Tariff
from photonas.devices.calls import PAUSES, explained, patiently, status_codes
from photonas.errors import InputError

SCALEWAY = "scaleway:"
PROJECT_VARIABLE = "SCW_DEFAULT_PROJECT_ID"
DOWN = ("maintenance", "decommissioned", "unreachable", "unavailable", "offline", "shortage")
"""In any other state, such as running or calibration, a job waits its turn."""
IDLE_SECONDS = 1200
"""After so long without work, Scaleway ends a session that a killed process left open."""
ENDED_ALREADY = {404, 409, 412}

_briefly = partial(patiently, pauses=PAUSES[:3])


def connect(name: str, url: str | None, project: str | None) -> Platform:
    """Perceval finds the token and, without `url`, the address."""
    url, on_scaleway = url and url.rstrip("/"), name.startswith(SCALEWAY)
    config = pcvl.ScalewayConfig() if on_scaleway else pcvl.RemoteConfig()
    if not (token := config.get_token().strip()):
        raise InputError(
            f"{name} needs a token. Set {config.get_token_env_var()}, or save one with Perceval's "
            f"{type(config).__name__}. To simulate the device here, name the processor 'local'."
        )
    if not on_scaleway:
        layer = partial(pcvl.QuandelaCommunicationLayer, name, token, url)
    elif project := project or os.environ.get(PROJECT_VARIABLE):
        platform = name.removeprefix(SCALEWAY)
        layer = partial(pcvl.ScalewayCommunicationLayer, platform, project, token, url=url)
    else:
        raise InputError(f"{name} needs a project's id. Give --project, or set {PROJECT_VARIABLE}.")
    with explained(f"Cannot reach the platform {name!r}", token, kind=InputError):
        computer = _briefly(lambda: pcvl.RemoteComputer(layer()))
    return Platform(computer)


def from_legacy(processor: Any) -> Platform:
    """A `RemoteProcessor`'s platform, with its session, its noise and its parameters."""
    handler = processor.get_rpc_handler()
    with explained(f"Cannot reach the platform {handler.name!r}", _token(handler), kind=InputError):
        computer = _briefly(lambda: pcvl.RemoteComputer(RPCBasedCommunicationLayer(handler)))
    computer.noise, computer.parameters = processor.noise, dict(processor.parameters)
    return Platform(computer)


class Platform:
    """
    Attributes:
        identity: What, beside the circuit and its shots, decides a result: the address, the name.
        noise: What the user asked a simulator for, if anything.
        most_circuits: In one job, if the platform states a limit.
    """

    def __init__(self, computer: pcvl.RemoteComputer) -> None:
        if computer._get_local_mitigations():
            raise InputError(
                "The computer has mitigations that its platform does not run. Perceval would send "
                "further jobs for them, which photonas cannot quote. Leave them out."
            )
        self.computer, self.name = computer, computer.name
        self.layer, self.noise = computer._communication_layer, computer._custom_noise
        self._handler: Any = getattr(self.layer, "_rpc_handler", None)
        self.identity = f"{getattr(self._handler, 'url', '')} {self.name}"
        self.explained = partial(explained, token=_token(self._handler))
        self._details = self._ask("details")
        self.performance = self._ask("performance")
        self.simulated = self._details.get("type") == "simulator"
        self.most_circuits = int(self._details.get("max_circuit_count") or 0) or None

    def check_available(self) -> None:
        details = self._ask("details")
        if (state := str(details.get("status") or details.get("availability")).lower()) in DOWN:
            raise InputError(
                f"{self.name} is down: its state is {state!r}. Nothing was sent. Try again later."
            )

    def tariff(self, profile_name: str, profile: object) -> Tariff:
        if isinstance(self._handler, quandela.rpc_handler.RPCHandler):
            return replace(QUANDELA, largest_shot=0) if self.simulated else QUANDELA
        circuit, shot, hour = (
            _euros(self._details.get(f"price_per_{each}")) for each in ("circuit", "shot", "hour")
        )
        if circuit or shot or hour:
            # A device has an hourly price too, as the alternative to these two.
            hour = hour if self.simulated or not (circuit or shot) else 0
            listed = "those that the platform lists"
            return Tariff("euros", listed, circuit=circuit, shot=shot, hour=hour)
        prices = [getattr(profile, name, None) for name in ("circuit_eur", "shot_eur")]
        if prices[0] is None or prices[1] is None:
            raise InputError(
                f"{self.name} lists no price, and the profile {profile_name} has no price either. "
                "Name one that has 'circuit_eur' and 'shot_eur' with --qpu."
            )
        source = f"those of the profile {profile_name}"
        return Tariff("euros", source, circuit=prices[0], shot=prices[1])

    @contextmanager
    def session(self, seconds: int) -> Iterator[None]:
        """Scaleway runs jobs in one, and ends it after `seconds`. The user's own is left open."""
        handler = self._handler
        if not isinstance(handler, scaleway.RPCHandler) or handler._session_id:
            yield
            return
        # With one name, a second try gets the session whose answer was lost, and opens no other.
        name = f"photonas-{secrets.token_hex(8)}"
        try:
            with self.explained("A session could not be opened", advice="Check the project's id."):
                patiently(lambda: handler.create_session(name, seconds, min(IDLE_SECONDS, seconds)))
            yield
        finally:
            if handler._session_id:
                self._close()

    def _close(self) -> None:
        advice = "End it in Scaleway's console. What was paid for is kept: repeat the command."
        what = f"The session {self._handler._session_id} could not be closed"
        with self.explained(what, advice=advice):
            try:
                patiently(self._handler.terminate_session)
            except OSError as error:
                if not status_codes(error) & ENDED_ALREADY:
                    raise
            finally:
                self._handler._session_id = None  # or the client would refuse to open another

    def _ask(self, attribute: str) -> dict[str, Any]:
        """Perceval fetches these again when they are a few seconds old."""
        with self.explained(f"Cannot reach the platform {self.name!r}", kind=InputError):
            return dict(_briefly(lambda: getattr(self.computer, attribute)))


def _token(handler: object) -> str:
    headers = getattr(handler, "headers", {})
    values = (value for name, value in headers.items() if value and "auth" in name.lower())
    return " ".join(value.removeprefix("Bearer ") for value in values)


def _euros(money: dict[str, Any] | None) -> float:
    return int(money.get("units", 0)) + 1e-9 * int(money.get("nanos", 0)) if money else 0.0
