"""The networks, from frames to logits, and the model folder that stores one."""

from affect.models.base import NetworkConfig
from affect.models.linear import LinearConfig
from affect.models.lstm import LstmConfig
from affect.models.ridge import RidgeConfig
from affect.models.transformer import TransformerConfig
from affect.plugins.registry import Registry

_BUILT_IN: dict[str, type[NetworkConfig]] = {
    "lstm": LstmConfig,
    "transformer": TransformerConfig,
    "linear": LinearConfig,
    "ridge": RidgeConfig,
}
NETWORKS = Registry(NetworkConfig, "affect.networks", _BUILT_IN)
