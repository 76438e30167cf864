"""The state of a run, and its file: tensors and JSON in the safetensors format, which holds no code."""

from dataclasses import dataclass, field
from pathlib import Path

import torch
from pydantic import TypeAdapter, ValidationError
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from tru_py.core.errors import TruError
from tru_py.storage.outputs import CHECKPOINT, replacing
from tru_py.training.evaluators import Validation
from tru_py.training.network import Network

VERSION = 1


@dataclass
class Curves:
    losses: list[float] = field(default_factory=list)  # on the training batch of each step so far
    checks: list[Validation] = field(default_factory=list)

    @property
    def best(self) -> Validation:
        return min(self.checks, key=lambda check: check.loss)


@dataclass
class State:
    network: Network
    optimizer: torch.optim.Optimizer
    history: Curves = field(default_factory=Curves)
    best_weights: dict[str, Tensor] = field(default_factory=dict)

    @property
    def step(self) -> int:
        return len(self.history.losses)

    def save(self, path: Path) -> None:
        groups = {"weights": self.network.state_dict(), "best": self.best_weights}
        groups |= {str(index): moments for index, moments in self.optimizer.state_dict()["state"].items()}
        tensors = {
            f"{group}/{name}": tensor.cpu().contiguous()
            for group, members in groups.items()
            for name, tensor in members.items()
        }
        history = TypeAdapter(Curves).dump_json(self.history).decode()
        with replacing(path, CHECKPOINT) as scratch:
            scratch.write_bytes(save(tensors, {"version": str(VERSION), "history": history}))

    def restore(self, path: Path) -> None:
        groups: dict[str, dict[str, Tensor]] = {}
        try:
            with safe_open(path, "pt") as stored:
                if (version := int(stored.metadata()["version"])) > VERSION:
                    raise TruError(f"the checkpoint {path} has version {version}; upgrade tru to resume it")
                self.history = TypeAdapter(Curves).validate_json(stored.metadata()["history"])
                for key in stored.keys():  # noqa: SIM118  (the file is no mapping)
                    group, name = key.split("/")
                    groups.setdefault(group, {})[name] = stored.get_tensor(key).clone()
            self.network.load_state_dict(groups.pop("weights"))
            self.best_weights = groups.pop("best")
            moments = {int(index): members for index, members in groups.items()}
            self.optimizer.load_state_dict({**self.optimizer.state_dict(), "state": moments})
        except (SafetensorError, ValidationError, KeyError, TypeError, ValueError, RuntimeError) as error:
            raise TruError(f"the checkpoint {path} is damaged; delete it to start the run again") from error
