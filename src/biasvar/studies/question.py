"""What the user asks of a diagnosis, beside the model and the rows."""

from __future__ import annotations

from dataclasses import dataclass, fields
from typing import Any

from biasvar.errors import BiasvarError
from biasvar.studies.noise import Noise, check_noise, known_noise
from biasvar.studies.options import check_loss_value
from biasvar.studies.table import TableStudy


@dataclass(frozen=True, kw_only=True)
class Question:
    target_loss: float | None = None
    target_score: float | None = None
    noise: Noise = "estimate"

    @classmethod
    def of(cls, **keywords: Any) -> Question:
        known = [field.name for field in fields(cls)]
        for name in keywords.keys() - known:
            raise BiasvarError(f"There is no option {name!r} here. Choose from {', '.join(known)}.")
        check_noise(keywords.get("noise", "estimate"))
        if keywords.get("target_loss") is not None:
            keywords["target_loss"] = check_loss_value(keywords["target_loss"], "target_loss")
            if keywords.get("target_score") is not None:
                raise BiasvarError("Give target_loss or target_score, but not both.")
        return cls(**keywords)

    @property
    def floor(self) -> float:
        """A known noise, which no number of rows gets below."""
        return known_noise(self.noise) or 0.0

    def loss_wanted(self, study: TableStudy) -> float | None:
        score = self.target_score
        return self.target_loss if score is None else study.criterion.style.loss_at(score)

    def note_in(self, study: TableStudy) -> None:
        """Among the keywords that repeat it. A target score that it can't have is refused."""
        self.loss_wanted(study)
        usual = vars(Question())
        study.typed |= {name: repr(own) for name, own in vars(self).items() if own != usual[name]}
