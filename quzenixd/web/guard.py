"""The checks that every request passes. A person gets a refusal as a page, and a program as JSON."""

from collections.abc import Container
from http import HTTPStatus

from aiohttp import web
from aiohttp.typedefs import Handler

from quzenixd.errors import Error, Throttled
from quzenixd.web import api
from quzenixd.web.auth import ACCESS, Gate, has_bearer_token, same
from quzenixd.web.pages.login import ENDED, Login
from quzenixd.web.pages.rendering import Renderer, is_from_script

_PROBLEMS = {
    HTTPStatus.NOT_FOUND: "there is no page at this address",
    HTTPStatus.METHOD_NOT_ALLOWED: "this address is not one to open in a browser",
}


class Guard:
    def __init__(
        self,
        gate: Gate,
        renderer: Renderer,
        login: Login,
        *,
        public: Container[Handler],
        pages: Container[Handler],
        prefixed: Container[web.AbstractRoute],
    ) -> None:
        """`prefixed` has the routes for a proxy that leaves its path in front."""
        self._gate, self._renderer, self._login = gate, renderer, login
        self._public, self._pages, self._prefixed = public, pages, prefixed

    @web.middleware
    async def middleware(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        try:
            refusal = None if request.match_info.handler in self._public else await self._check(request)
            return await handler(request) if refusal is None else refusal
        except Error as error:
            if not self._is_for_a_person(request):
                raise
            return await self._renderer.problem(request, error.http_status, str(error))
        except web.HTTPClientError as error:
            if not self._is_for_a_person(request):
                raise
            problem = _PROBLEMS.get(HTTPStatus(error.status), error.reason)
            return await self._renderer.problem(request, error.status, problem)

    async def _check(self, request: web.Request) -> web.Response | None:
        try:
            access = self._gate.access(request)
        except Throttled:
            return await self._refuse(request, 429, "too many wrong tokens: wait a minute", {"Retry-After": "60"})
        if access is None:
            return await self._ask_to_log_in(request)

        request[ACCESS] = access
        request[api.BY] = f"{'the web page' if access.csrf else 'the API'} ({request.remote})"
        if request.method in ("GET", "HEAD"):
            return None
        if not access.may_act:
            return await self._refuse(request, 403, "this token is read-only")
        if access.csrf and not same(await _csrf_given(request), access.csrf):
            return await self._refuse(request, 403, "the CSRF token is missing or of an earlier login: try again")
        return None

    async def _ask_to_log_in(self, request: web.Request) -> web.Response:
        is_page = request.match_info.handler in self._pages
        then = self._own_path(request) if is_page else "/"
        if has_bearer_token(request) or not (is_page or self._is_for_a_person(request)):
            text = "this needs the token: send Authorization: Bearer …, or log in"
            return web.json_response({"error": text}, status=401, headers={"WWW-Authenticate": "Bearer"})
        if not self._is_for_a_person(request):  # the page's script. A 401 would make a browser drop a proxy's login
            return web.json_response({"error": ENDED, "login": f"{self._login.address(then)}&ended"}, status=403)
        if is_page and request.method == "GET":
            raise web.HTTPSeeOther(self._login.address(then))
        return await self._login.ask(request, 401, ENDED if is_page else "", then)

    def _own_path(self, request: web.Request) -> str:
        if request.match_info.route in self._prefixed:
            return request.raw_path.removeprefix(self._renderer.root)
        return request.raw_path

    async def _refuse(
        self, request: web.Request, code: int, text: str, headers: dict[str, str] | None = None
    ) -> web.Response:
        if self._is_for_a_person(request):
            return await self._renderer.problem(request, code, text)
        return web.json_response({"error": text}, status=code, headers=headers)

    def _is_for_a_person(self, request: web.Request) -> bool:
        if request.match_info.handler in self._pages:
            return not is_from_script(request)
        return "text/html" in request.headers.get("Accept", "")


async def _csrf_given(request: web.Request) -> str:
    return request.headers.get("X-CSRF-Token") or (await api.parameters(request, keep_csrf=True)).get("csrf", "")
