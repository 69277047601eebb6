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
from coevo.models.complaints import CAP_NAMES, DISPENSABLE, LOWEST_CAP, Action, Complaint
from coevo.models.completions import Completion
from coevo.models.credentials import Credentials, origin
from coevo.models.retrying import RateLimited, Transient, Wasted
from coevo.records import UNREADABLE, Reply, Request, Row, estimate_tokens

_ROOMY_CAP = 2048  # tokens; above this, a cap that the user has not set may be what overflows the window
_FAILED_BEFORE_SENDING = ("ConnectError", "ConnectTimeout", "PoolTimeout", "ProxyError")  # so nothing is billed
_HARMLESS_HEADERS = ("accept", "content-type", "user-agent")
# How many characters of a server's words are kept.
_MAX_MODEL_NAME = 200
_MAX_BODY = 200
_MAX_REFUSAL = 300
_MAX_MESSAGE = 400
_SAY_LOCK = threading.Lock()


class _SendAgain(Exception):
    """The server refused a parameter at no cost, and the request has been adapted. `cap` is the one to send now."""

    def __init__(self, cap: int | None) -> None:
        self.cap = cap


class Server:
    """A `Source` that calls a server, and remembers which parameters and limits that server refuses.

    Args:
        model: The model's settings.
        credentials: The address, and all the secrets that may be sent there.
        say: Shows a note to the user.
        proxy: Whether the environment's proxy settings apply.

    Attributes:
        window: The tokens of a prompt that the server reads, once it has been seen to cut one.
    """

    def __init__(self, model: Model, credentials: Credentials, say: Callable[[str], None], proxy: bool = True) -> None:
        self.window: int | None = None
        self._model = model
        self._credentials = credentials
        self._say = say
        self._client = openai.OpenAI(
            api_key="none",  # the real one goes with each request's headers
            base_url=credentials.base_url,
            timeout=model.timeout,
            max_retries=0,
            http_client=openai.DefaultHttpxClient(trust_env=proxy, event_hooks={"request": [self._refuse_other_hosts]}),
        )
        self._host = self._client.base_url.netloc.decode()  # for messages
        self._origin = origin(str(self._client.base_url))
        self._url = _completions_url(credentials.base_url)
        self._headers = self._allowed_headers()
        self._notes_said: set[str] = set()
        # What has been learnt about the server.
        self._has_answered = False
        self._dropped_parameters: set[str] = set()
        self._cap_name = next((name for name in CAP_NAMES if name in model.extra), CAP_NAMES[0])
        self._highest_cap: int | None = None
        self._shortest_cut_prompt: int | None = None  # characters

    def complete(self, request: Request, stop: threading.Event) -> Reply:
        """Make one try. A parameter that the server refuses is adapted and does not count as one.

        Raises:
            Transient: Another try is worth making.
            Wasted: This one failed, and may have cost something.
            Unrepairable: This prompt cannot be answered.
            RunFailed: No prompt can be.
        """
        if self._shortest_cut_prompt and len(request.prompt) >= self._shortest_cut_prompt:
            raise self._prompt_was_cut()
        caps = [cap for cap in (request.max_tokens, self._model.cap, self._highest_cap) if cap]
        cap = min(caps, default=None)
        while True:
            try:
                return self._send(request, cap)
            except _SendAgain as again:
                cap = again.cap

    def _send(self, request: Request, cap: int | None) -> Reply:
        parameters = self._parameters(request, cap)
        body = {"model": self._model.name, "messages": [{"role": "user", "content": request.prompt}]} | parameters
        try:
            answer = self._client.post(self._url, body=body, cast_to=bytes, options={"headers": self._headers})
        except openai.APIStatusError as error:
            self._has_answered = True
            response = error.response
            complaint = Complaint.from_response(error.status_code, response.text, response.headers, parameters)
            return self._act_on(complaint, request, cap)
        except openai.APIError as error:
            raise self._connection_failure(error) from None
        self._has_answered = True
        completion = self._read(answer.decode(errors="replace"), request.prompt)
        reply = replace(
            completion.reply,
            text=self._credentials.hide_in_reply(completion.reply.text),
            model=self._credentials.hide_in_reply(completion.reply.model)[:_MAX_MODEL_NAME],
        )
        if completion.error and reply.estimated and not reply.text:  # only an error, with nothing written or billed
            return self._act_on(Complaint.from_completion(completion.error, parameters), request, cap)
        if trouble := self._why_unusable(completion, request.prompt, parameters):
            raise Wasted(trouble, reply)
        return reply

    def _parameters(self, request: Request, cap: int | None) -> Row:
        standard = {self._cap_name: cap, "temperature": request.temperature, "seed": request.seed}
        parameters: Row = {name: value for name, value in standard.items() if value is not None}
        parameters |= {name: value for name, value in self._model.extra.items() if name not in CAP_NAMES}
        return {name: value for name, value in parameters.items() if name not in self._dropped_parameters}

    def _read(self, body: str, prompt: str) -> Completion:
        try:
            return Completion.from_body(body, prompt, self._model.name)
        except ValueError as error:
            # Secrets are hidden in a longer piece first, so that the cut cannot leave half of one.
            start = self._credentials.hide(body[: 10 * _MAX_BODY])[:_MAX_BODY]
            trouble = f"{self._host} did not answer with a chat completion ({error}); check --base-url: {start!r}"
            may_be_cut_short = isinstance(error, json.JSONDecodeError) and body.lstrip()[:1] in ("", "{")
            if may_be_cut_short:
                raise Wasted(Transient(trouble)) from None
            raise RunFailed(trouble) from None

    def _why_unusable(self, completion: Completion, prompt: str, parameters: Row) -> Exception | None:
        """Why a reply that has been paid for cannot be used, or None if it can."""
        if completion.filtered:
            why = self._credentials.hide(completion.refusal or completion.finish)[:_MAX_REFUSAL]
            return Unrepairable(f"the server's filter withheld the reply: {why}", UNREADABLE)
        if completion.error:
            complaint = Complaint.from_completion(completion.error, parameters)
            return self._rejection(complaint) or Transient(self._explain(complaint))
        if completion.broke_off:
            return Transient(f"{self._host} broke off its reply ({completion.finish}); try again later")
        if completion.cut_prompt(prompt):
            self.window = _lower(self.window, completion.reply.prompt_tokens)
            self._shortest_cut_prompt = _lower(self._shortest_cut_prompt, len(prompt))
            self._say_once(
                f"Note: the server cuts prompts at about {self.window:,} tokens, so that reply is not used, and "
                "prompts are made to fit. Raise its context window if you can (Ollama: OLLAMA_CONTEXT_LENGTH)."
            )
            return self._prompt_was_cut()
        return None

    def _act_on(self, complaint: Complaint, request: Request, cap: int | None) -> Reply:
        """Raise what the complaint calls for. Only a reply that was lost to its cap is returned, empty."""
        match complaint.action:
            case Action.DROP_PARAMETER:
                name = str(complaint.refused_parameter(DISPENSABLE))
                self._dropped_parameters.add(name)
                said = self._quote(complaint)
                self._say_once(f"The server refuses {name}; leaving it out from now on. It said: {said}")
                raise _SendAgain(cap)
            case Action.RENAME_CAP:
                older, newer = CAP_NAMES
                self._cap_name = newer
                self._say_once(f"The server refuses {older}; sending {newer} from now on.")
                raise _SendAgain(cap)
            case Action.LOWER_CAP if cap and cap > LOWEST_CAP:
                lower = complaint.highest_cap(cap)
                self._highest_cap = lower
                self._say_once(f"The server refuses so high a limit on a reply; sending {lower:,} tokens from now on.")
                raise _SendAgain(lower)
            case Action.SHORTEN_PROMPT if cap and cap > _ROOMY_CAP and not self._model.cap:
                raise _SendAgain(cap // 2)
            case Action.LOSE_TO_CAP:
                prompt_tokens = estimate_tokens(request.prompt)
                return Reply("", self._model.name, prompt_tokens, cap or 0, estimated=True, cut_off=True)
            case Action.WAIT:
                self._say_once("Note: the server has a rate limit, so calls wait for their turn.")
                raise RateLimited(self._explain(complaint), complaint.wait, complaint.may_last_a_minute)
            case Action.RETRY:
                raise Transient(self._explain(complaint), complaint.wait)
            case Action.RETRY_PAID:
                raise Wasted(Transient(self._explain(complaint), complaint.wait))
        raise self._rejection(complaint) or RunFailed(self._explain(complaint))

    def _rejection(self, complaint: Complaint) -> Unrepairable | None:
        """The error for a complaint that concerns this prompt alone, or None for any other."""
        if complaint.action is Action.SHORTEN_PROMPT:
            self._say_once("Note: a prompt did not fit the model, so shorter ones are tried. Set model.context.")
            return TooLong(f"the prompt does not fit the model: {self._quote(complaint)}", UNREADABLE)
        if complaint.action is Action.LOSE_TO_FILTER:
            return Unrepairable(f"the server refused the prompt: {self._quote(complaint)}", UNREADABLE)
        return None

    def _prompt_was_cut(self) -> TooLong:
        return TooLong(f"the prompt does not fit the model: the server cuts it at {self.window:,} tokens", UNREADABLE)

    def _connection_failure(self, error: openai.APIError) -> Exception:
        """The error for a request that got no response."""
        if isinstance(error.__cause__, RunFailed):  # from `_refuse_other_hosts`
            return error.__cause__
        was_sent = type(error.__cause__).__name__ not in _FAILED_BEFORE_SENDING
        if was_sent and isinstance(error, openai.APITimeoutError):
            trouble = f"{self._host} did not answer within {self._model.timeout:g} s; raise model.timeout"
            return Wasted(Transient(trouble))
        why = self._credentials.hide(str(error.__cause__ or error))
        trouble = f"cannot reach {self._host} ({why}); check --base-url or OPENAI_BASE_URL"
        if was_sent:
            return Wasted(Transient(trouble))
        # A server that has answered may be restarting. One that never has is at another address.
        return Transient(trouble) if self._has_answered else RunFailed(trouble)

    def _explain(self, complaint: Complaint) -> str:
        return f"{self._host} answered {complaint.status} ({self._quote(complaint)}); {self._advice(complaint)}"

    def _advice(self, complaint: Complaint) -> str:
        status = complaint.status
        check_model = f"check --model ({self._model.name})"
        if complaint.action is Action.STOP_FOR_CREDIT:
            return f"the quota or credit of the account behind {self._model.key_variable} is used up"
        if complaint.action is Action.WAIT:
            return "lower model.concurrency, or raise model.retries"
        if status == 403:
            return f"{self._credentials.advice}, and its access to the model"
        if status == 401 or complaint.says(r"api[ _]key"):
            return self._credentials.advice
        if status == 404 and complaint.says(r"\b(model|deployment)\b"):
            return check_model
        if status == 404:
            path = self._credentials.hide(re.sub(r"^\w+://[^/]*|\?.*", "", self._url))
            return f"{check_model} and that --base-url ends in /v1, since the request went to {path}"
        if status >= 500:
            return "try again later"
        return f"{check_model} and the [model] settings"

    def _quote(self, complaint: Complaint) -> str:
        return self._credentials.hide(complaint.message)[:_MAX_MESSAGE]

    def _allowed_headers(self) -> dict[str, Any]:
        """Each request's headers. Those that the client takes from the environment go only to the default server."""
        credentials = self._credentials
        headers: dict[str, Any] = {}
        if not credentials.is_default_server:
            for name in self._client.default_headers:
                if name.lower() not in _HARMLESS_HEADERS:
                    headers[name] = openai.Omit()
        if not any(name.lower() == "authorization" for name in credentials.headers):
            headers["Authorization"] = f"Bearer {credentials.key}" if credentials.key else openai.Omit()
        return headers | dict(credentials.headers)

    def _refuse_other_hosts(self, request: Any) -> None:
        """Keep a redirect from taking the prompt and the secrets to a server that was not approved."""
        target = origin(str(request.url))
        if target != self._origin:
            raise RunFailed(f"{self._host} redirects to {target}; if the request is to go there, name it in --base-url")

    def _say_once(self, text: str) -> None:
        with _SAY_LOCK:
            if text not in self._notes_said:
                self._notes_said.add(text)
                self._say(text)


def _completions_url(base_url: str) -> str:
    """The endpoint under a base URL, whose query is kept."""
    without_fragment = base_url.partition("#")[0]
    address, question_mark, query = without_fragment.partition("?")
    return f"{address.rstrip('/')}/chat/completions{question_mark}{query}"


def _lower(known: int | None, seen: int) -> int:
    return min(known, seen) if known else seen
