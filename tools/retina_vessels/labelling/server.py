"""MONAI Label's server, closed to web pages and with plain errors."""

from collections.abc import Awaitable, Callable

import retina_vessels.labelling.main  # noqa: F401 - it patches pydicom for MONAI Label

# isort: split
from fastapi import Request, Response
from fastapi.responses import JSONResponse
from monailabel.app import app
from monailabel.config import settings

from custom_nets.errors import InputError

LOOPBACK = ("127.0.0.1", "localhost", "::1")


@app.middleware("http")
async def refuse_other_sites(request: Request, call_next: Callable[[Request], Awaitable[Response]]) -> Response:
    """MONAI Label lets any page in the user's browser read the images, also by DNS rebinding."""
    own_origin = f"{request.url.scheme}://{request.url.netloc}"
    is_rebound = settings.MONAI_LABEL_APP_CONF["host"] in LOOPBACK and request.url.hostname not in LOOPBACK
    if is_rebound or request.headers.get("origin", own_origin) != own_origin:
        return JSONResponse({"detail": "requests from other sites are refused"}, 403)
    return await call_next(request)


@app.exception_handler(InputError)
def report_input_error(request: Request, error: InputError) -> Response:
    return JSONResponse({"detail": str(error)}, 400)
