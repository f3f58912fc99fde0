"""The commands on the feature cache and the downloaded corpora."""

import argparse

from affect.cli.arguments import Commands, add_command


def add_commands(commands: Commands) -> None:
    cache = add_command(commands, _cache, "list or clear the feature cache")
    cache.add_argument("action", nargs="?", choices=["list", "clear"], default="list")

    download = add_command(commands, _download, "get a public corpus, checksummed")
    download.add_argument("name", choices=["emodb", "ravdess", "crema-d"])


def _cache(arguments: argparse.Namespace) -> None:
    from affect.storage.cache_folders import clear_cache, describe_cache

    print(clear_cache() if arguments.action == "clear" else describe_cache())


def _download(arguments: argparse.Namespace) -> None:
    from affect.data.corpora.downloads.sources import download

    print(download(arguments.name))
