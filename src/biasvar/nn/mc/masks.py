"""Our own masks for the dropout inside attention too, where torch's sampler takes most time."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from biasvar.nn.randomness import OwnMasks, dropped, takes_own_mask

_NAMES = ("query", "key", "value", "attn_mask", "dropout_p", "is_causal")
_REDISPATCH: Any = getattr(torch.overrides, "redispatch_function", None)  # older torch lacks it


class Masks(OwnMasks):
    def __torch_function__(
        self, func: Any, types: Any, args: tuple = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        if attention := _attention(func, args, kwargs or {}):
            return self._attend(**attention)
        if _opens(func, args):
            with self:  # for the attention or the dropout that it calls
                return _REDISPATCH(func, types, args, kwargs)
        return super().__torch_function__(func, types, args, kwargs)

    def _attend(
        self,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        dropout_p: float,
        attn_mask: Tensor | None = None,
        is_causal: bool = False,
        scale: float | None = None,
    ) -> Tensor:
        scores = (query * (query.shape[-1] ** -0.5 if scale is None else scale)) @ key.mT
        if is_causal:
            attn_mask = torch.ones(scores.shape[-2:], dtype=torch.bool).tril()
        if attn_mask is not None:
            if attn_mask.dtype == torch.bool:
                attn_mask = torch.where(attn_mask, 0.0, -torch.inf)
            # As in torch, a query that may see no key gives 0.
            sees = (attn_mask > -torch.inf).any(-1, keepdim=True)
            scores = scores + torch.where(sees, attn_mask, 0.0).to(scores.dtype)
        result = dropped(scores.softmax(-1), self.draw(scores.shape, dropout_p), dropout_p) @ value
        return result if attn_mask is None else result * sees


def _attention(func: Any, args: tuple, kwargs: dict[str, Any]) -> dict[str, Any] | None:
    """The arguments by name, if this is plain attention with dropout."""
    if func is not F.scaled_dot_product_attention:
        return None
    named = dict(zip(_NAMES, args, strict=False)) | kwargs
    grouped = named.pop("enable_gqa", False)
    return named if named.get("dropout_p") and _is_plain(named["query"]) and not grouped else None


def _opens(func: Any, args: tuple) -> bool:
    return func is F.multi_head_attention_forward and bool(_REDISPATCH) and _is_plain(args[0])


def _is_plain(query: Tensor) -> bool:
    """A GPU has fused kernels, and torch widens half floats for the scores."""
    return query.is_cpu and query.dtype.itemsize >= 4


def is_supplied(func: Any, args: tuple, kwargs: dict[str, Any]) -> bool:
    return takes_own_mask(func, args) or _opens(func, args) or bool(_attention(func, args, kwargs))
