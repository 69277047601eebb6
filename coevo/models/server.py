"""An OpenAI-compatible server, through the `openai` client. `complaints` says what its errors mean.

The client's own retries are off: they would repeat a request whose quota is used up, hide the tries that a budget must
count, and could not be interrupted.
"""

import json
import re
import threading
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import openai

from coevo.config.settings import Model
from coevo.errors import RunFailed, TooLong, Unrepairable
from coevo.models.complaints import CAPS, DISPENSABLE, Action, Complaint
from coevo.models.completions import Completion
from coevo.models.credentials import Credentials, origin
from coevo.models.retrying import Limited, Passing, Wasted
from coevo.records import UNREADABLE, Reply, Request, Row, estimate_tokens

_LOWEST_CAP = 256  # tokens, below which a limit on the reply is not lowered for the server's sake
_ROOMY_CAP = 2048  # above this, a cap that the user has not set may be what overflows the window
_UNSENT = ("ConnectError", "ConnectTimeout", "PoolTimeout", "ProxyError")
_OWN_HEADERS = ("accept", "content-type", "user-agent")


class _Again(Exception):
    """The request has been adapted, at no cost."""

    def __init__(self, cap: int | None) -> None:
        self.cap = cap


class Server:
    def __init__(self, model: Model, credentials: Credentials, say: Callable[[str], None], proxy: bool = True) -> None:
        self.window: int | None = None  # tokens of a prompt, once it has been seen to cut one
        self._model, self._credentials, self._say = model, credentials, say
        self._client = openai.OpenAI(
            api_key="none",
            base_url=credentials.base_url,
            timeout=model.timeout,
            max_retries=0,
            http_client=openai.DefaultHttpxClient(trust_env=proxy, event_hooks={"request": [self._stay_at_host]}),
        )
        base = self._client.base_url
        self._where, self._host = base.netloc.decode(), origin(str(base))
        address, question, query = credentials.base_url.partition("#")[0].partition("?")
        self._url = f"{address.rstrip('/')}/chat/completions{question}{query}"
        self._headers = self._allowed_headers()
        self._dropped: set[str] = set()
        self._cap_name = next((name for name in CAPS if name in model.extra), CAPS[0])
        self._highest_cap: int | None = None
        self._shortest_cut: int | None = None  # characters
        self._said_once: set[str] = set()
        self._has_answered = False

    def complete(self, request: Request, stop: threading.Event) -> Reply:
        """One try. Raises Passing if another is worth making, and Wasted if this one may have cost something."""
        if self._shortest_cut and len(request.prompt) >= self._shortest_cut:
            raise self._cut()
        cap = min(filter(None, (request.max_tokens, self._model.cap, self._highest_cap)), default=None)
        while True:
            try:
                return self._try(request, cap)
            except _Again as again:
                cap = again.cap

    def _try(self, request: Request, cap: int | None) -> Reply:
        sent = self._parameters(request, cap)
        body = {"model": self._model.name, "messages": [{"role": "user", "content": request.prompt}]} | sent
        try:
            answer = self._client.post(self._url, body=body, cast_to=bytes, options={"headers": self._headers})
        except openai.APIStatusError as error:
            self._has_answered = True
            complaint = Complaint.of(error.status_code, error.response.text, error.response.headers, sent)
            return self._act_on(complaint, request, cap)
        except openai.APIError as error:
            raise self._unanswered(error) from None
        self._has_answered = True
        completion = self._read(answer.decode(errors="replace"), request.prompt)
        reply = replace(
            completion.reply,
            text=self._credentials.hide_in_reply(completion.reply.text),
            model=self._credentials.hide_in_reply(completion.reply.model)[:200],
        )
        if completion.error and reply.estimated and not reply.text:
            return self._act_on(_inside(completion.error, sent), request, cap)
        if trouble := self._trouble(completion, request.prompt, sent):
            raise Wasted(trouble, reply)
        return reply

    def _parameters(self, request: Request, cap: int | None) -> Row:
        ours = {self._cap_name: cap, "temperature": request.temperature, "seed": request.seed}
        given: Row = {name: value for name, value in ours.items() if value is not None}
        given |= {name: value for name, value in self._model.extra.items() if name not in CAPS}
        return {name: value for name, value in given.items() if name not in self._dropped}

    def _read(self, body: str, prompt: str) -> Completion:
        try:
            return Completion.of(body, prompt, self._model.name)
        except ValueError as error:
            start = self._credentials.hide(body[:2000])[:200]
            trouble = f"{self._where} did not answer with a chat completion ({error}); check --base-url: {start!r}"
            if isinstance(error, json.JSONDecodeError) and body.lstrip()[:1] in "{":  # it may have been cut short
                raise Wasted(Passing(trouble)) from None
            raise RunFailed(trouble) from None

    def _trouble(self, completion: Completion, prompt: str, sent: Row) -> Exception | None:
        """Why a reply that has been paid for cannot be used."""
        if completion.filtered:
            cause = self._credentials.hide(completion.refusal or completion.finish)[:300]
            return Unrepairable(f"the server's filter withheld the reply: {cause}", UNREADABLE)
        if completion.error:
            complaint = _inside(completion.error, sent)
            return self._loss(complaint) or Passing(self._explain(complaint))
        if completion.broke_off:
            return Passing(f"{self._where} broke off its reply ({completion.finish}); try again later")
        if completion.cut_prompt(prompt):
            self.window = min(self.window or 2**40, completion.reply.prompt_tokens)
            self._shortest_cut = min(self._shortest_cut or 2**40, len(prompt))
            self._once(
                f"Note: the server cuts prompts at about {self.window:,} tokens, so that reply is not used, and "
                "prompts are made to fit. Raise its context window if you can (Ollama: OLLAMA_CONTEXT_LENGTH)."
            )
            return self._cut()
        return None

    def _act_on(self, complaint: Complaint, request: Request, cap: int | None) -> Reply:
        match complaint.action:
            case Action.DROP_PARAMETER:
                self._dropped.add(name := str(complaint.named(DISPENSABLE)))
                self._once(f"The server refuses {name}; leaving it out from now on. It said: {self._said(complaint)}")
                raise _Again(cap)
            case Action.RENAME_CAP:
                self._cap_name = CAPS[1]
                self._once(f"The server refuses {CAPS[0]}; sending {CAPS[1]} from now on.")
                raise _Again(cap)
            case Action.LOWER_CAP if cap and cap > _LOWEST_CAP:
                self._highest_cap = lower = complaint.highest_cap(cap)
                self._once(f"The server refuses so high a limit on a reply; sending {lower:,} tokens from now on.")
                raise _Again(lower)
            case Action.SHORTEN_PROMPT if cap and cap > _ROOMY_CAP and not self._model.cap:
                raise _Again(cap // 2)
            case Action.LOSE_TO_CAP:
                return Reply("", self._model.name, estimate_tokens(request.prompt), cap or 0, True, cut_off=True)
            case Action.WAIT:
                self._once("Note: the server has a rate limit, so calls wait for their turn.")
                raise Limited(self._explain(complaint), complaint.wait, complaint.may_last_a_minute)
            case Action.RETRY:
                raise Passing(self._explain(complaint), complaint.wait)
            case Action.RETRY_PAID:
                raise Wasted(Passing(self._explain(complaint), complaint.wait))
        raise self._loss(complaint) or RunFailed(self._explain(complaint))

    def _loss(self, complaint: Complaint) -> Unrepairable | None:
        """If it concerns this prompt alone."""
        if complaint.action is Action.SHORTEN_PROMPT:
            self._once("Note: a prompt did not fit the model, so shorter ones are tried. Set model.context.")
            return TooLong(f"the prompt does not fit the model: {self._said(complaint)}", UNREADABLE)
        if complaint.action is Action.LOSE_TO_FILTER:
            return Unrepairable(f"the server refused the prompt: {self._said(complaint)}", UNREADABLE)
        return None

    def _cut(self) -> TooLong:
        return TooLong(f"the prompt does not fit the model: the server cuts it at {self.window:,} tokens", UNREADABLE)

    def _unanswered(self, error: openai.APIError) -> Exception:
        if isinstance(error.__cause__, RunFailed):
            return error.__cause__
        unsent = type(error.__cause__).__name__ in _UNSENT
        if isinstance(error, openai.APITimeoutError) and not unsent:
            return Wasted(
                Passing(f"{self._where} did not answer within {self._model.timeout:g} s; raise model.timeout")
            )
        cause = self._credentials.hide(str(error.__cause__ or error))
        trouble = f"cannot reach {self._where} ({cause}); check --base-url or OPENAI_BASE_URL"
        if not unsent:
            return Wasted(Passing(trouble))
        # A server that has answered may be restarting. One that never has is at another address.
        return Passing(trouble) if self._has_answered else RunFailed(trouble)

    def _explain(self, complaint: Complaint) -> str:
        status, name = complaint.status, self._model.name
        if complaint.action is Action.STOP_FOR_CREDIT:
            advice = f"the quota or credit of the account behind {self._model.key_variable} is used up"
        elif complaint.action is Action.WAIT:
            advice = "lower model.concurrency, or raise model.retries"
        elif status in (401, 403) or complaint.says(r"api[ _]key"):
            advice = self._credentials.advice + ", and its access to the model" * (status == 403)
        elif status == 404 and complaint.says(r"\b(model|deployment)\b"):
            advice = f"check --model ({name})"
        elif status == 404:
            path = self._credentials.hide(re.sub(r"^\w+://[^/]*|\?.*", "", self._url))
            advice = f"check --model ({name}) and that --base-url ends in /v1, since the request went to {path}"
        else:
            advice = "try again later" if status >= 500 else f"check --model ({name}) and the [model] settings"
        return f"{self._where} answered {status} ({self._said(complaint)}); {advice}"

    def _said(self, complaint: Complaint) -> str:
        return self._credentials.hide(complaint.said)[:400]

    def _allowed_headers(self) -> dict[str, Any]:
        """The client adds headers from the environment, which are meant for the user's usual server alone."""
        credentials = self._credentials
        added = [name for name in self._client.default_headers if name.lower() not in _OWN_HEADERS]
        headers: dict[str, Any] = dict.fromkeys([] if credentials.usual else added, openai.Omit())
        if not any(name.lower() == "authorization" for name in credentials.headers):
            headers["Authorization"] = f"Bearer {credentials.key}" if credentials.key else openai.Omit()
        return headers | dict(credentials.headers)

    def _stay_at_host(self, request: Any) -> None:
        if (host := origin(str(request.url))) != self._host:
            raise RunFailed(f"{self._where} redirects to {host}; if the request is to go there, name it in --base-url")

    def _once(self, text: str) -> None:
        with _SAYING:
            if text not in self._said_once:
                self._said_once.add(text)
                self._say(text)


_SAYING = threading.Lock()


def _inside(error: Any, sent: Row) -> Complaint:
    """An error that came with the status 200. Without a status of its own, it is taken for the provider's fault."""
    code = error.get("code") if isinstance(error, dict) else None
    status = int(code) if re.fullmatch(r"[45]\d\d", str(code)) and code else 0
    try:
        body = json.dumps(error)
    except RecursionError:
        body = "an error that is nested too deeply"
    refusal = Complaint.of(status or 400, body, {}, sent)
    return replace(refusal, status=502) if not status and refusal.action is Action.STOP else refusal
