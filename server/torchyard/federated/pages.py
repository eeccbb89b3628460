"""An experiment's link. A share never changes, so this link, which stays, leads to the latest one."""

from collections.abc import Mapping

from fastapi import APIRouter, Request, Response

from torchyard.assets.pages import READ
from torchyard.federated.experiments import Experiments
from torchyard.federated.store import ExperimentStore
from torchyard.http.features import Injected
from torchyard.shares.pages import redirect

router = APIRouter(include_in_schema=False)


async def latest_share(store: ExperimentStore, query: Mapping[str, str]) -> str | None:
    """A share's address names the experiment, so that a reload finds it after the share has been replaced."""
    record = await store.get(query.get("experiment", ""))
    return None if record is None else record.share


@router.api_route("/experiments/{experiment_id}", methods=READ)
async def experiment_page(
    experiment_id: str, request: Request, experiments: Injected[Experiments]
) -> Response:
    query = {"experiment": experiment_id}
    return redirect(request, "s", await latest_share(experiments.store, query), **query)
