"""The page's own routes, none of which is part of the API."""

from pathlib import Path

from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles

from styleforge import paths
from styleforge.files import hash_tree
from styleforge.web import gallery, live_feed
from styleforge.web.actions import Actions
from styleforge.web.hosting.fair_queue import address_of

_STATIC = Path(__file__).with_name("static")
_NOT_CACHED = {"Cache-Control": "no-store"}


def static_url() -> str:
    """The folder's name follows its contents, so no browser mixes the scripts of two releases."""
    return f"page/static/{hash_tree(_STATIC)[:12]}"


def routes(actions: Actions) -> list[BaseRoute]:
    async def act(request: Request) -> Response:
        # This type forces a CORS preflight, which blocks requests from another site's page.
        is_json = request.headers.get("content-type") == "application/json"
        if not is_json or (name := request.path_params["name"]) in actions.borrowing:
            return JSONResponse({"error": "This route does not take that request."}, 400)
        try:
            body = await request.body()
        except ClientDisconnect:
            return Response(status_code=400)
        return JSONResponse(await actions.answer(name, body, address_of(request)))

    def job(request: Request) -> Response:
        if (found := actions.jobs.find(request.path_params["token"])) is None:
            error = "The server no longer has this job, perhaps after a restart; start it again."
            return JSONResponse({"error": error}, 404, _NOT_CACHED)
        if request.method == "DELETE":
            found.cancel()
        return JSONResponse(found.report(), headers=_NOT_CACHED)

    def styles(request: Request) -> Response:
        return JSONResponse(gallery.cards(), headers=_NOT_CACHED)

    runner = actions.runner
    return [
        Mount(f"/{static_url()}", StaticFiles(directory=_STATIC)),
        Mount(f"/{gallery.ASSETS_URL}", StaticFiles(directory=paths.ASSETS)),
        Route("/page/styles", styles),
        Route("/page/jobs/{token}", job, methods=["GET", "DELETE"]),
        Route("/page/actions/{name}", act, methods=["POST"]),
        # Allocating a ZeroGPU for each camera frame would be too slow.
        *([] if runner.borrows else [live_feed.route(runner.limits.pictures_each)]),
    ]
