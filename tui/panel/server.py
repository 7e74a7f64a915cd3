"""Serving the operator's page on a thread of its own, so that no browser holds up a verdict.

A browser asks for its page again several times a second, and gets an empty answer while nothing has changed.
"""

import os
import secrets
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Thread
from typing import Any, Literal
from urllib.parse import urlencode

import uvicorn
from jinja2 import Environment, PackageLoader, StrictUndefined
from pydantic import BaseModel, Field, ValidationError
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, PlainTextResponse, Response
from starlette.routing import Route

from knowledge.base.errors import InputError
from knowledge.base.files import digest
from knowledge.base.wording import count, exact, printable
from knowledge.batch.actions import Action
from knowledge.batch.online import Watcher
from knowledge.data.labels import key_of
from tui.panel.board import Board, Chart, Machine
from tui.panel.measuring import SurprisingReadingError, checked_values, fields_of

TOKEN_VARIABLE = "DRSA_PANEL_TOKEN"
_LOOPBACK_NAMES = ("localhost", "127.0.0.1")
_LONGEST_REQUEST = 10_000
_SERVER_OPTIONS: dict[str, Any] = {"log_level": "critical", "ws": "none", "timeout_graceful_shutdown": 1}
_HEADERS = {
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_POLICY = (
    "default-src 'none'; script-src 'nonce-{0}'; style-src 'nonce-{0}'; connect-src 'self'; img-src data:; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)


class TypedAction(BaseModel):
    """What the page sends when a button is pressed."""

    event: Literal["seen", "measured", "dressed", "new_usual"]
    of: str
    """The digest of the cycle that was on the screen, or that was measured."""
    values: dict[str, str] = {}
    confirmed: bool = False
    by: str = Field("", max_length=100)
    key: str = Field(default_factory=secrets.token_hex, min_length=1, max_length=100)


class Panel:
    """The page and its actions, at one address. Without a `token`, it answers only to the names of loopback."""

    def __init__(self, board: Board, token: str) -> None:
        self._board, self._token, loader = board, token, PackageLoader(__package__, ".")
        templates = Environment(loader=loader, autoescape=True, undefined=StrictUndefined)
        templates.globals |= {"count": count, "exact": exact, "curve_chart": Chart.of_curve}
        templates.filters["text"] = lambda text: printable(str(text)[:400])
        self._page, self._live = map(templates.get_template, ("page.html.jinja", "live.html.jinja"))
        self.app = Starlette(routes=[Route("/", self._answer, methods=["GET", "POST"])])

    async def _answer(self, request: Request) -> Response:
        response = self._refusal(request)
        if response is None:
            response = await self._act(request) if request.method == "POST" else self._show(request)
        response.headers.update(_HEADERS)
        return response

    def _refusal(self, request: Request) -> Response | None:
        host, given = request.headers.get("host", ""), request.query_params.get("token", "")
        # Another site can make its own name lead here, but the browser still sends that name.
        if not self._token and host.partition(":")[0] not in _LOOPBACK_NAMES:
            return PlainTextResponse("Open this page as localhost.", 403)
        if request.headers.get("origin", f"//{host}").partition("//")[2] != host:
            return PlainTextResponse("Another site may not use this page.", 403)
        if self._token and not secrets.compare_digest(given.encode(), self._token.encode()):
            return PlainTextResponse("Open the whole address that `watch` printed, with its token.", 403)
        return None

    def _machine(self, request: Request) -> Machine | None:
        """The machine that an address names. Without a name, it is the only one, or None among several."""
        machines, name = self._board.machines, request.query_params.get("machine")
        if name is not None:
            return machines.get(key_of([name]), Machine(name))
        return None if len(machines) > 1 else next(iter(machines.values()), Machine(""))

    def _show(self, request: Request) -> Response:
        board, settings = self._board, self._board.watcher.model.settings
        known = {"board": board, "settings": settings, "fields": fields_of(settings), "link": self._link}
        with board.lock:
            live = self._live.render(known, machine=self._machine(request))
        state = digest(live.encode())
        if "shown" in request.query_params:
            is_same = request.query_params["shown"] == state
            return Response(status_code=204) if is_same else JSONResponse({"state": state, "html": live})
        page = self._page.render(known, live=live, nonce=(nonce := secrets.token_hex()))
        return HTMLResponse(page, headers={"Content-Security-Policy": _POLICY.format(nonce)})

    def _link(self, **query: str) -> str:
        return "?" + urlencode(query | ({"token": self._token} if self._token else {}))

    async def _act(self, request: Request) -> Response:
        # A form on another site can't send this type.
        if request.headers.get("content-type") != "application/json":
            return PlainTextResponse("An action is sent as JSON.", 415)
        if int(request.headers.get("content-length", _LONGEST_REQUEST)) >= _LONGEST_REQUEST:
            return PlainTextResponse("That is too long for an action.", 413)
        try:
            typed = TypedAction.model_validate_json(await request.body())
            self._board.watcher.inbox.put(self._action(typed, request))
        except ValidationError:
            return PlainTextResponse("That is no action of this page.", 400)
        except InputError as error:
            return PlainTextResponse(str(error), 409 if isinstance(error, SurprisingReadingError) else 422)
        except OSError as error:
            return PlainTextResponse(f"It could not be saved: {error.strerror}.", 503)
        return Response(status_code=204)

    def _action(self, typed: TypedAction, request: Request) -> Action:
        with self._board.lock:
            machine = self._machine(request)
            if machine is None or typed.of not in machine.cycles:
                raise InputError("That part is no longer on this page.")
            line = machine.cycles[typed.of].line
            life = machine.life if typed.event == "dressed" else machine.name
        action = Action(event=typed.event, cycle=line["cycle"], of=typed.of, life=life, by=typed.by.strip())
        action.key, settings = typed.key, self._board.watcher.model.settings
        if typed.event == "measured":
            action.values = checked_values(typed.values, line, settings, typed.confirmed)
        return action


@contextmanager
def serving(watcher: Watcher, place: str) -> Iterator[str]:
    """Add the page to a watch that has not started, at `[HOST:]PORT`. Gives the address to tell the user."""
    host, _, port = place.rpartition(":")
    if not port.isdecimal() or int(port) > 65535:
        raise InputError(f"--serve {place}: write it as PORT or HOST:PORT, such as 8080 or 0.0.0.0:8080.")
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host.strip("[]") or "127.0.0.1", int(port)), family=family)
    except OSError as error:
        raise InputError(f"--serve {place}: can't listen there: {error.strerror}.") from None
    with listener:
        token = (os.environ.get(TOKEN_VARIABLE) or _kept_token(watcher.log)) if host else ""
        watcher.sinks.append(board := Board(watcher))
        server = uvicorn.Server(uvicorn.Config(Panel(board, token).app, **_SERVER_OPTIONS))
        name = socket.gethostname() if host in ("0.0.0.0", "[::]") else host or "127.0.0.1"
        query = f"?token={f'${TOKEN_VARIABLE}' if os.environ.get(TOKEN_VARIABLE) else token}" if token else ""
        (thread := Thread(target=server.run, args=([listener],), daemon=True)).start()
        try:
            yield f"http://{name}:{listener.getsockname()[1]}/{query}"
        finally:
            server.should_exit = True
            thread.join(2)


def _kept_token(log: Path) -> str:
    """A token that outlasts a restart, so that a screen's bookmark keeps working. Only its owner can read it."""
    path = log.with_name(f".{log.name}.token")
    path.touch(0o600)
    if not path.read_text().strip():
        path.write_text(secrets.token_urlsafe(18))
    return path.read_text().strip()
