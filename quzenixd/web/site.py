"""The web server's routes."""

import asyncio
from functools import partial
from urllib.parse import quote, unquote, urlsplit

from aiohttp import web
from aiohttp.typedefs import Handler

from quzenixd.config.settings import Config, Web
from quzenixd.scheduler.engine import Engine
from quzenixd.service.verbs import VERBS, Service
from quzenixd.web import api, metrics, pings
from quzenixd.web.auth import Gate, Level, level_of
from quzenixd.web.guard import Guard
from quzenixd.web.pages import drill, job, outages, output, overview, report, static_files
from quzenixd.web.pages.login import Login
from quzenixd.web.pages.rendering import Renderer, warm_up

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; frame-ancestors 'none'; base-uri 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Server": "quzenixd",
}
_MANY_JOBS = 1000
_Ruled = list[tuple[Level, web.RouteDef]]  # each route with what it needs


def application(
    config: Config, settings: Web, token: str, token_command: str | None, engine: Engine, service: Service
) -> web.Application:
    prefix = unquote(urlsplit(settings.public_url or "").path.rstrip("/"))
    renderer = Renderer(service, quote(prefix))
    gate = Gate(settings, token, service, prefix)
    login = Login(renderer, gate, settings.public_url, token_command)

    async def healthz(_: web.Request) -> web.Response:
        if engine.health.problem():
            return web.Response(text="not ok\n", status=503)  # no details: anyone may ask
        return web.Response(text="ok\n")

    async def scrape(request: web.Request) -> web.Response:
        return await metrics.respond(request[api.SERVICE].source(), engine.counters)

    async def to_first_page(_: web.Request) -> web.Response:
        raise web.HTTPSeeOther(renderer.url())

    app = web.Application(client_max_size=api.MOST_BODY_BYTES)
    ping = _until_cleanup(app, pings.handler(config, engine))
    pages = _pages(renderer)
    public = [
        web.get("/healthz", healthz),
        web.route("*", "/ping/{key}", ping),
        web.route("*", "/ping/{key}/{signal:.*}", ping),
        web.get("/login", login.form),
        web.post("/login", login.log_in),
        web.get("/logout", login.log_out),
        web.post("/logout", login.log_out),
        web.get(r"/static/{file:app\.css|icon\.svg}", static_files.for_anyone),
    ]
    ruled: _Ruled = [("anyone", route) for route in public]
    ruled += pages
    ruled += [
        ("read", web.get("/metrics", scrape)),
        ("read", web.get(r"/static/{file:app\.js|morph\.js}", static_files.after_login)),
    ]
    ruled += [(level_of(name), route) for name, verb in VERBS.items() if verb.on_the_web for route in api.routes(name)]
    routes = [route for _, route in ruled]

    app.add_routes(routes)
    prefixed: set[web.AbstractRoute] = set()
    if prefix:  # a proxy may or may not strip its path
        app.router.add_get(prefix, to_first_page)
        prefixed.update(app.add_routes(_below(prefix, routes)))
    rules: dict[Handler, Level] = {route.handler: level for level, route in ruled}
    rules[to_first_page] = "anyone"
    guard = Guard(gate, renderer, login, rules=rules, pages={route.handler for _, route in pages}, prefixed=prefixed)
    app.middlewares.extend([api.errors_as_json, guard.middleware])
    app.on_response_prepare.append(_add_headers)
    if len(config.jobs) >= _MANY_JOBS:  # the first page then has no time to spare. Otherwise this would waste memory
        engine.tasks.spawn(_warm_up(config, engine))
    return app


async def _warm_up(config: Config, engine: Engine) -> None:
    await engine.config_sync.in_line.wait()  # at a start, the jobs come first
    await asyncio.to_thread(warm_up, config, engine.clock.now())


def _until_cleanup(app: web.Application, handler: Handler) -> Handler:
    """Lets go of a handler that holds a config when its app ends.

    aiohttp caches handlers, so each reload would leave one in memory.
    """
    held = [handler]

    async def call(request: web.Request) -> web.StreamResponse:
        return await held[0](request)

    async def let_go(_: web.Application) -> None:
        held.clear()

    app.on_cleanup.append(let_go)
    return call


def _pages(renderer: Renderer) -> _Ruled:
    shown = [
        web.get("/", partial(overview.show, renderer)),
        web.get("/jobs/{job}", partial(job.show, renderer)),
        web.get("/jobs/{job}/drill", partial(drill.show, renderer)),
        web.get("/jobs/{job}/runs/{run}/output", partial(output.show, renderer)),
        web.get("/jobs/{job}/runs/{run}/output.txt", partial(output.download, renderer)),
        # Links have the slash. Under the prefix /jobs, that tells this page from a job named report.
        web.get("/{report:report/?}", partial(report.show, renderer)),
    ]
    pages: _Ruled = [("read", route) for route in shown]
    for verb in job.ACTIONS:
        path = f"/jobs/{{job}}/{{verb:{verb}}}"
        pages.append(("read", web.get(path, partial(job.back_to_the_job, renderer))))
        pages.append((level_of(verb), web.post(path, partial(job.act, renderer))))
    for verb in outages.ACTIONS:
        path = f"/outage/{{verb:{verb}}}/"  # the slash tells it from a job's action under the prefix /jobs
        pages.append(("read", web.get(path, partial(outages.back_to_the_jobs, renderer))))
        pages.append((level_of(verb), web.post(path, partial(outages.act, renderer))))
    return pages


def _below(prefix: str, routes: list[web.RouteDef]) -> list[web.RouteDef]:
    return [web.route(route.method, prefix + route.path, route.handler) for route in routes]


async def _add_headers(_: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)
    response.headers.setdefault("Cache-Control", "no-store")
