"""The style sheet, the icon and the script."""

from pathlib import Path

from aiohttp import web

_FOLDER = Path(__file__).parent / "static"
_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}


async def for_anyone(request: web.Request) -> web.Response:
    """Serves what the login page needs."""
    path = _FOLDER / request.match_info["file"]
    return web.Response(
        body=path.read_bytes(),
        content_type=_TYPES[path.suffix],
        charset="utf-8",
        headers={"Cache-Control": "max-age=3600"},
    )


async def after_login(request: web.Request) -> web.Response:
    return await for_anyone(request)
