"""Finding a model among those that servers list, by what each says that it loaded and not by its served name."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

from sampling.checkpoints import Checkpoint, folder_digest
from sampling.engines.catalogue import installed_engine
from sampling.engines.gguf_names import model_in, source_of
from sampling.errors import SetupError

if TYPE_CHECKING:
    from sampling.engines.server.listing import ServedModel

_IN_HUB_CACHE = re.compile(r"models--([^/]+)/snapshots/([0-9a-f]+)$")


def find_on_servers(urls: Sequence[str], checkpoint: Checkpoint, names: Collection[str]) -> "ServedModel | None":
    """Ask the servers, if there are any, what they serve, and `find_served` among that."""
    if not urls:
        return None
    installed_engine("server")
    from sampling.engines.server.listing import served_models

    return find_served([model for url in urls for model in served_models(url)], checkpoint, names)


def find_served(
    served: Sequence["ServedModel"], checkpoint: Checkpoint, names: Collection[str]
) -> "ServedModel | None":
    """Return the served model that goes by one of `names`, or None. Refuses one that is really another model."""
    wanted = {name.rstrip("/") for name in (*names, checkpoint.location)}
    named = [model for model in served if _goes_by(model, wanted)]
    for model in named:
        if model.root.rstrip("/") in wanted or _is_copy(model.root, checkpoint, wanted):
            return model
    if named:
        name = PurePosixPath(checkpoint.location).name
        remedy = f"If that is a copy of it, serve it by an absolute path that ends in /{name}; a link will do."
        if named[0].root.endswith(".gguf"):
            remedy = (
                f"Its file must be called like {name}-F16.gguf. A quantised file holds another model, which must be "
                f"named for it: here {model_in(named[0].root)}."
            )
        raise SetupError(
            f"the server at {named[0].url} answers to {named[0].id}, but says that it loaded {named[0].root}, which is "
            f"not {checkpoint.location}. Nothing was sampled. Serve the right model. {remedy}"
        )
    return None


def _goes_by(model: "ServedModel", names: set[str]) -> bool:
    if model.root.endswith(".gguf") and _is_among(names, model_in(model.root), source_of(model.root)):
        return True
    return not names.isdisjoint({model.id.rstrip("/"), model.root.rstrip("/")})


def _is_among(names: Collection[str], *last_parts: str) -> bool:
    return not {PurePosixPath(name).name.casefold() for name in names}.isdisjoint(map(str.casefold, last_parts))


def _is_copy(root: str, checkpoint: Checkpoint, names: Collection[str]) -> bool:
    """Tell whether what a server loaded is the checkpoint under another path, as far as can be told from here."""
    if root.endswith(".gguf"):
        return _is_among(names, model_in(root))
    path = PurePosixPath(root)
    if cached := _IN_HUB_CACHE.search(str(path)):
        return (cached[1].casefold(), cached[2]) == (
            checkpoint.location.replace("/", "--").casefold(),
            checkpoint.commit,
        )
    if checkpoint.commit is None and path.is_absolute() and Path(path, "config.json").is_file():
        return folder_digest(Path(path)) == folder_digest(Path(checkpoint.location))
    if re.fullmatch(r"[\w-][\w.-]*/[\w.-]+", root):  # a hub id, and not ours
        return False
    return _is_among(names, path.name)
