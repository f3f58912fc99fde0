"""A pretrained encoder's files, from the Hugging Face Hub or from a folder."""

import hashlib
from dataclasses import dataclass
from functools import cache, cached_property
from http import HTTPStatus
from pathlib import Path
from typing import Any

from affect.config import require
from affect.errors import AffectError
from affect.storage import read_json

_CONFIG, _WEIGHTS, _TORCH_WEIGHTS = "config.json", "model.safetensors", "pytorch_model.bin"
_ARCHITECTURES = ("whisper", "wav2vec2", "hubert", "wavlm")


@dataclass(frozen=True)
class EncoderFiles:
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
        files = self._whole_or_shards(_WEIGHTS)
        require(bool(files), f"the encoder {self.name} has no {_WEIGHTS}")
        return files

    def folder(self) -> Path:
        """A folder with the settings and weights, so that transformers needs no network."""
        self.file(_CONFIG)
        files = self._whole_or_shards(_WEIGHTS)
        if not files and not self.local:
            files = self._whole_or_shards(_TORCH_WEIGHTS)
        return (files or self.weight_files())[0].parent

    def _whole_or_shards(self, name: str) -> list[Path]:
        """Empty if any part is missing."""
        if whole := self.file(name):
            return [whole]
        index = self.file(f"{name}.index.json")
        names = sorted(set(read_json(index)["weight_map"].values())) if index else []
        shards = [shard for part in names if (shard := self.file(part))]
        return shards if len(shards) == len(names) else []


@cache
def find_encoder(name: str, revision: str | None) -> EncoderFiles:
    folder = Path(name).expanduser()
    if not (folder.is_dir() or folder.is_absolute()):
        config = _from_hub(name, _CONFIG, revision)
        if config is None:
            raise AffectError(f"the encoder {name} has no {_CONFIG}. Check features.encoder.")
        return EncoderFiles(name, config.parent.name)
    require(
        folder.is_dir(),
        f"the encoder's folder {folder} does not exist. If it has moved, correct "
        "features.encoder, which a saved model has in its model.json.",
    )
    digest = hashlib.sha256()
    for path in [
        *EncoderFiles(str(folder.absolute()), "").weight_files(),
        *sorted(folder.glob("*config.json")),
    ]:
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    found = EncoderFiles(str(folder.absolute()), digest.hexdigest()[:40])
    require(
        revision in (None, found.revision),
        f"the files in {folder} are not those of features.revision={revision}",
    )
    return found


def _from_hub(repository: str, name: str, revision: str | None) -> Path | None:
    """None if the repository has no such file. What is on disk is used without the network."""
    import huggingface_hub as hub
    from huggingface_hub import errors

    try:
        if known := hub.try_to_load_from_cache(repository, name, revision=revision):
            return Path(known) if isinstance(known, str) else None
        # One try first, as a download retries for half a minute when there is no network.
        try:
            hub.get_hf_file_metadata(hub.hf_hub_url(repository, name, revision=revision))
        except errors.HfHubHTTPError as answer:
            # A mirror's 404 may lack the Hub's code for what is missing.
            uncoded = type(answer) is errors.HfHubHTTPError
            if uncoded and answer.response.status_code == HTTPStatus.NOT_FOUND:
                return None
        return Path(hub.hf_hub_download(repository, name, revision=revision))
    except errors.RemoteEntryNotFoundError:
        return None
    except Exception as error:  # the Hub's HTTP and Xet clients share no narrower class
        raise AffectError(
            f"cannot download {name} of the encoder '{repository}': {_explain(error, repository)}"
        ) from None


def _explain(error: Exception, repository: str) -> str:
    from huggingface_hub import constants, errors

    from affect.data.corpora.downloads.errors import explain

    log_in = "run 'hf auth login' or set HF_TOKEN."
    match error:
        case errors.GatedRepoError():
            page = f"{constants.ENDPOINT}/{repository}"
            return f"it is gated. Accept its terms at {page}, then {log_in}"
        case errors.RepositoryNotFoundError() | errors.HFValidationError():
            return (
                "it is neither a folder nor a public model on the Hub. "
                f"Check features.encoder. For a private model, {log_in}"
            )
        case errors.RevisionNotFoundError():
            return (
                "it has no such revision. "
                "For another encoder, also set features.revision=null features.layers=auto."
            )
        case errors.OfflineModeIsEnabled():
            return "it is not on this machine, and HF_HUB_OFFLINE is set. Unset that for one run."
        case errors.HfHubHTTPError() if error.response.status_code == HTTPStatus.UNAUTHORIZED:
            return f"the Hub refused your token. For a new one, {log_in}"
    return explain(error, constants.ENDPOINT)
