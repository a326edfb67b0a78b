"""A loss that the user wrote in PyTorch. It asks for what it needs by the names of its parameters."""

import torch
from torch import Tensor

from nnue.errors import UserError
from nnue.user_code import UserFunction

_PROBED_POSITIONS = 30


class UserLoss:
    def __init__(self, name: str, has_logits: bool, device: torch.device) -> None:
        self._function = UserFunction("loss.function", name)
        self._names = self._function.parameters(["output", "score", "result", "target", *["logits"] * has_logits])
        self._is_cuda = device.type == "cuda"
        self.fingerprint = self._probe(device)
        """Its value on fixed inputs, which tells a resumed run whether the function has changed."""

    def __call__(self, **supplied: Tensor | None) -> Tensor:
        """Each position's loss, or their mean."""
        return self._function(**{name: supplied[name] for name in self._names})

    def seed(self, key: int) -> None:
        """It may draw random numbers. `torch.manual_seed` is too slow for each step, as it seeds unused devices too."""
        torch.default_generator.manual_seed(key)
        if self._is_cuda:
            torch.cuda.manual_seed_all(key)

    @torch.enable_grad()
    def _probe(self, device: torch.device) -> float:
        self.seed(0)
        ramp = torch.linspace(-1, 1, _PROBED_POSITIONS, device=device)
        output, logits = (900 * ramp).requires_grad_(), ramp.outer(ramp[::10]).requires_grad_()
        result = torch.arange(_PROBED_POSITIONS, device=device) % 3 / 2
        found = self(
            output=output, logits=logits, score=700 * ramp.roll(4), result=result, target=ramp.roll(9).sigmoid()
        )
        if not isinstance(found, Tensor) or found.shape not in ((), ramp.shape):
            shown = f"a tensor of shape {list(found.shape)}" if isinstance(found, Tensor) else f"{found!r:.40}"
            raise UserError(
                f"{self._function.label} gives {shown} for {len(ramp)} positions; it must give a tensor with a loss "
                "for each, or their mean"
            )
        if not found.requires_grad:
            raise UserError(f"{self._function.label} has no gradient; it must depend on output, through PyTorch")
        return found.mean().item()
