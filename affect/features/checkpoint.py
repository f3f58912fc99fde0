"""A pretrained encoder's files, from the Hugging Face Hub or from a folder."""

import hashlib
import os
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from affect.config import require
from affect.errors import AffectError
from affect.storage import read_json

# Read when huggingface_hub is imported.
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

_CONFIG, _WEIGHTS, _SHARDS = "config.json", "model.safetensors", "model.safetensors.index.json"
_ARCHITECTURES = ("whisper", "wav2vec2", "hubert", "wavlm")


@dataclass(frozen=True)
class Checkpoint:
    # On the Hub, or an absolute path.
    name: str
    # The Hub's commit, or a hash of a folder's weights and settings.
    revision: str

    @property
    def local(self) -> bool:
        return Path(self.name).is_absolute()

    @cached_property
    def config(self) -> dict[str, Any]:
        try:
            config = dict(read_json(self.file(_CONFIG) or Path(self.name, _CONFIG)))
        except (OSError, ValueError, TypeError) as error:
            raise AffectError(f"the encoder {self.name} has no sound {_CONFIG}: {error}") from None
        require(
            config.get("model_type") in _ARCHITECTURES,
            f"{self.name} is a '{config.get('model_type')}' model. "
            f"features.encoder takes {', '.join(_ARCHITECTURES)}.",
        )
        return config

    @property
    def is_whisper(self) -> bool:
        return self.config["model_type"] == "whisper"

    @property
    def width(self) -> int:
        return int(self.config["d_model" if self.is_whisper else "hidden_size"])

    @property
    def depth(self) -> int:
        return int(self.config["encoder_layers" if self.is_whisper else "num_hidden_layers"])

    def file(self, name: str) -> Path | None:
        if not self.local:
            return _from_hub(self.name, name, self.revision)
        return path if (path := Path(self.name, name)).is_file() else None

    def weight_files(self) -> list[Path]:
        if whole := self.file(_WEIGHTS):
            return [whole]
        index = self.file(_SHARDS)
        names = sorted(set(read_json(index)["weight_map"].values())) if index else []
        shards = [shard for name in names if (shard := self.file(name))]
        require(0 < len(shards) == len(names), f"the encoder {self.name} has no {_WEIGHTS}")
        return shards


@cache
def find_checkpoint(name: str, revision: str | None) -> Checkpoint:
    folder = Path(name).expanduser()
    if not (folder.is_dir() or folder.is_absolute()):
        config = _from_hub(name, _CONFIG, revision)
        if config is None:
            raise AffectError(f"the encoder {name} has no {_CONFIG}")
        return Checkpoint(name, config.parent.name)
    require(
        folder.is_dir(),
        f"the encoder's folder {folder} does not exist. If it has moved, correct "
        "features.encoder, which a saved model has in its model.json.",
    )
    digest = hashlib.sha256()
    for path in [
        *Checkpoint(str(folder.absolute()), "").weight_files(),
        *sorted(folder.glob("*config.json")),
    ]:
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    found = Checkpoint(str(folder.absolute()), digest.hexdigest()[:40])
    require(
        revision in (None, found.revision),
        f"the files in {folder} are not those of features.revision={revision}",
    )
    return found


def _from_hub(repository: str, name: str, revision: str | None) -> Path | None:
    """None if the repository has no such file. What is on disk is used without the network."""
    from huggingface_hub import errors, hf_hub_download, try_to_load_from_cache

    try:
        if known := try_to_load_from_cache(repository, name, revision=revision):
            return Path(known) if isinstance(known, str) else None
        return Path(hf_hub_download(repository, name, revision=revision))
    except errors.RemoteEntryNotFoundError:
        return None
    except (OSError, ValueError) as error:
        stale = " For another encoder, also set features.revision=null features.layers=auto."
        raise AffectError(
            f"the encoder '{repository}' is not a folder, and its {name} could not be downloaded "
            f"from huggingface.co ({type(error).__name__}). Check the name and the network."
            + (stale if revision and name == _CONFIG else "")
        ) from None
