"""Opens and closes the control socket and the web server."""

import os
import socket
import ssl
from pathlib import Path
from typing import NamedTuple, Protocol
from urllib.parse import unquote

from aiohttp import web
from aiohttp.typedefs import Handler

from quzenixd.config.problems import BadConfig, Problem
from quzenixd.core.settings import Config, Web
from quzenixd.core.words import one_line
from quzenixd.engine.engine import Engine
from quzenixd.host.state_folder import StateFolder
from quzenixd.verbs import Verbs
from quzenixd.views.source import Json
from quzenixd.web import api


class Supervisor(Protocol):
    async def reload(self) -> Json: ...

    def restart(self) -> Json: ...


class _Served(NamedTuple):
    address: tuple[str, int]
    listener: socket.socket
    runner: web.AppRunner


class Servers:
    def __init__(self, folder: StateFolder, engine: Engine, verbs: Verbs, supervisor: Supervisor) -> None:
        self._folder, self._engine, self._verbs, self._supervisor = folder, engine, verbs, supervisor
        self._control: web.AppRunner | None = None
        self._web: _Served | None = None

    async def open_control_socket(self) -> None:
        """The state folder's mode is its lock, so it asks for no token."""
        supervisor, operations = self._supervisor, self._verbs.operations
        assert operations

        async def manage(request: web.Request) -> web.Response:
            verb = request.match_info["verb"]
            if verb == "test-alert":
                only = (await api.parameters(request)).get("channel")
                return web.json_response(await operations.test_alert(only, request[api.BY]))
            return web.json_response(await supervisor.reload() if verb == "reload" else supervisor.restart())

        async def describe(_: web.Request) -> web.Response:
            return web.json_response(self._verbs.source().daemon)

        app = web.Application(middlewares=[api.errors_as_json, _named_caller], client_max_size=api.MOST_BODY_BYTES)
        app.add_routes([*api.routes(self._verbs), web.post("/api/v1/{verb:reload|restart|test-alert}", manage)])
        app.add_routes([web.get("/api/v1/daemon", describe)])
        listener = socket.socket(socket.AF_UNIX)
        with self._folder.socket_path() as path:
            Path(path).unlink(missing_ok=True)
            listener.bind(path)
            if os.geteuid() == 0:
                folder = self._folder.path.stat()
                os.chown(path, folder.st_uid, folder.st_gid, follow_symlinks=False)
        self._control = await _start(app, listener, None)

    async def serve_web(self, config: Config) -> None:
        """Raises BadConfig before it has changed anything."""
        old, self._web = self._web, await self._open_web(config, config.web) if config.web else None
        if old:
            for site in old.runner.sites:
                await site.stop()
            self._engine.context.spawn(old.runner.cleanup())  # requests under way may finish

    async def _open_web(self, config: Config, settings: Web) -> _Served:
        from quzenixd.web.site import application

        # The old socket stays open, so that a reload refuses no connection.
        kept = self._web.listener if self._web and self._web.address == settings.listen else None
        try:
            tls, token = _tls(settings), settings.token or self._folder.token()
            listener = kept.dup() if kept else _listen(*settings.listen)
        except OSError as error:
            reason = (error.strerror or "").partition(" (")[0]
            if self._web and not kept and self._web.address[1] == settings.listen[1]:
                reason += "; another address on the same port needs a restart"
            raise BadConfig(
                Problem("", 0, "web", "cannot serve on {}:{}: {}".format(*settings.listen, reason))
            ) from None
        runner = await _start(application(config, settings, token, self._engine, self._verbs), listener, tls)
        if not kept:
            self._announce(settings, listener)
        return _Served(settings.listen, listener, runner)

    async def close(self) -> None:
        for runner in filter(None, (self._web and self._web.runner, self._control)):
            await runner.cleanup()
        (self._folder.path / "control.sock").unlink(missing_ok=True)

    def _announce(self, settings: Web, listener: socket.socket) -> None:
        host, port = listener.getsockname()[:2]
        url = f"{'https' if settings.tls_cert else 'http'}://{f'[{host}]' if ':' in host else host}:{port}/"
        context = self._engine.context
        context.log.info("web_started", url=url, token_command=f"quzenixd token{context.here.cli_options}")


@web.middleware
async def _named_caller(request: web.Request, handler: Handler) -> web.StreamResponse:
    request[api.BY] = one_line(unquote(request.headers.get("X-Quzenixd-By", "an operator")), 100)
    return await handler(request)


async def _start(app: web.Application, listener: socket.socket, tls: ssl.SSLContext | None) -> web.AppRunner:
    # No access log: paths hold ping keys.
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1.5, auto_decompress=False, keepalive_timeout=75)
    await runner.setup()
    await web.SockSite(runner, listener, ssl_context=tls).start()
    return runner


def _listen(host: str, port: int) -> socket.socket:
    return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)


def _tls(settings: Web) -> ssl.SSLContext | None:
    if not settings.tls_cert:
        return None
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(settings.tls_cert, settings.tls_key, password=b"")
    return context
