"""The architectures that PRMs' authors define in code of their own, under the same names of weights."""

from types import SimpleNamespace
from typing import Any

import transformers
from torch import nn


class _HeadOnQwen2(transformers.Qwen2PreTrainedModel):  # type: ignore[misc]
    _keys_to_ignore_on_load_unexpected = ("lm_head.weight",)

    def __init__(self, config: Any, **head: nn.Module) -> None:
        super().__init__(config)
        self.model = transformers.Qwen2Model(config)
        for name, layers in head.items():
            self.add_module(name, layers)
        self.post_init()


class Qwen2ForProcessRewardModel(_HeadOnQwen2):
    def __init__(self, config: Any) -> None:
        super().__init__(config, score=_two_layers(config.hidden_size, 2, bias=True))

    def forward(self, **inputs: Any) -> SimpleNamespace:
        return SimpleNamespace(logits=self.score(self.model(**inputs).last_hidden_state))


class Qwen2ForClassifier(_HeadOnQwen2):
    """DeepSeek-VM."""

    _keep_in_fp32_modules_strict = ("score",)

    def __init__(self, config: Any) -> None:
        super().__init__(config, score=_two_layers(config.hidden_size, config.num_labels, bias=False))

    def forward(self, **inputs: Any) -> SimpleNamespace:
        return SimpleNamespace(logits=self.score(self.model(**inputs).last_hidden_state.float()))


class Qwen2ForPrmModel(_HeadOnQwen2):
    """Skywork's PRM."""

    _keep_in_fp32_modules_strict = ("v_head",)

    def __init__(self, config: Any) -> None:
        super().__init__(config, v_head=nn.ModuleDict({"summary": nn.Linear(config.hidden_size, 1)}))

    def forward(self, **inputs: Any) -> SimpleNamespace:
        return SimpleNamespace(logits=self.v_head.summary(self.model(**inputs).last_hidden_state.float()))


def _two_layers(width: int, labels: int, *, bias: bool) -> nn.Sequential:
    return nn.Sequential(nn.Linear(width, width, bias=bias), nn.ReLU(), nn.Linear(width, labels, bias=bias))
