"""The web server's routes, and the checks that every request passes."""

from urllib.parse import quote, urlsplit

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from quzenixd.config.settings import Config, Web
from quzenixd.errors import Throttled
from quzenixd.scheduler.engine import Engine
from quzenixd.service.verbs import Service
from quzenixd.web import api, metrics, pings
from quzenixd.web.auth import Gate, same
from quzenixd.web.pages import ACCESS, Pages

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; frame-ancestors 'none'; base-uri 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Server": "quzenixd",
}


def application(config: Config, settings: Web, token: str, engine: Engine, service: Service) -> web.Application:
    gate = Gate(token, settings.read_token, settings.listen[1])
    root = urlsplit(settings.public_url or "").path.rstrip("/")
    pages = Pages(service, gate, root, settings.public_url)

    async def healthz(_: web.Request) -> web.Response:
        if engine.health.problem():
            return web.Response(text="not ok\n", status=503)  # no details: anyone may ask
        return web.Response(text="ok\n")

    async def scrape(_: web.Request) -> web.Response:
        return await metrics.respond(service.source(), engine.counters)

    ping = pings.handler(config, engine)
    public = {healthz, ping, pages.login_form, pages.log_in, pages.style}
    app = web.Application(
        middlewares=[api.errors_as_json, _guard(gate, root, public)], client_max_size=api.MOST_BODY_BYTES
    )
    app.on_response_prepare.append(_add_headers)
    for prefix in {"", root}:  # a proxy may or may not strip its path
        app.add_routes([web.get(f"{prefix}/healthz", healthz), web.get(f"{prefix}/metrics", scrape)])
        app.add_routes(web.route("*", f"{prefix}/ping/{path}", ping) for path in ("{key}", "{key}/{signal:.*}"))
        app.add_routes([*api.routes(service, prefix), *pages.routes(prefix)])
    return app


def _guard(gate: Gate, root: str, public: set[Handler]) -> Middleware:
    @web.middleware
    async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
        if request.match_info.handler in public:
            return await handler(request)
        try:
            access = gate.access(request)
        except Throttled:
            return _refusal(429, "too many wrong tokens: wait a minute", {"Retry-After": "60"})
        path = request.path.removeprefix(root) if request.path.startswith(f"{root}/") else request.path
        if access is None:
            is_person = request.method == "GET" and "Authorization" not in request.headers
            if is_person and path == "/":
                raise web.HTTPSeeOther(f"{root}/login")
            if is_person and path.startswith("/jobs/"):
                raise web.HTTPSeeOther(f"{root}/login?next={quote(path)}")
            return _refusal(
                401, "this needs the token: send Authorization: Bearer …, or log in", {"WWW-Authenticate": "Bearer"}
            )
        if request.method not in ("GET", "HEAD"):
            if not access.may_act and path != "/logout":
                return _refusal(403, "this token can only look")
            if access.csrf and not same(await _csrf_given(request), access.csrf):
                return _refusal(403, "the CSRF token is missing or stale: reload the page")
        request[ACCESS] = access
        request[api.BY] = f"{'the web page' if access.csrf else 'the API'} ({request.remote})"
        return await handler(request)

    return guard


async def _csrf_given(request: web.Request) -> str:
    return request.headers.get("X-CSRF-Token") or (await api.parameters(request, keep_csrf=True)).get("csrf", "")


def _refusal(status: int, text: str, headers: dict[str, str] | None = None) -> web.Response:
    return web.json_response({"error": text}, status=status, headers=headers)


async def _add_headers(_: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)
    response.headers.setdefault("Cache-Control", "no-store")
