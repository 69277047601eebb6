"""An OpenAI-compatible server, through the `openai` client.

The retries are ours: the client's own would also repeat a request whose quota is used up, and cannot be interrupted.
"""

import contextlib
import json
import os
import random
import re
import threading
import time
from collections.abc import Callable
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import urlsplit

import openai

from coevo._errors import BadInput, RunFailed, TooLong, Unrepairable
from coevo._records import UNREADABLE, Reply, Request, estimate_tokens
from coevo._settings import Model

# What to send instead when a server refuses a parameter. Servers say what they take; model names do not.
_FALLBACKS = {"max_tokens": "max_completion_tokens", "temperature": "", "seed": ""}
# llama.cpp has reported this with the status 500 as well as 400.
_OVERFLOW = re.compile(
    r"(?i)context[ _](length|size|window)|maximum model length|prompt is too long|too many tokens in"
)
_QUOTA = re.compile(
    r"(?i)insufficient[ _](quota|credit|balance|funds)|exceeded your current quota|quota (is )?exhausted"
)
_FILTERED = ("content_filter", "content_policy_violation", "invalid_prompt")
_LONGEST_WAIT = 300  # seconds; a server that asks for more is better come back to


class _Passing(Exception):
    """A failure that another try may not meet."""

    def __init__(self, explanation: str, wait: float | None = None) -> None:
        super().__init__(explanation)
        self.wait = wait


class Server:
    def __init__(self, model: Model, say: Callable[[str], None], key: str | None = None) -> None:
        """`key` is given for a server of our own, which no proxy should come between."""
        address = model.base_url or os.environ.get("OPENAI_BASE_URL") or None
        self._key = key or os.environ.get(model.key_variable, "").strip()
        if not (address or self._key):
            raise BadInput(
                f"the model {model.name!r} needs {model.key_variable}, or --base-url for a server of your own "
                "(offline, manual and local need neither)"
            )
        if address and not _is_web_address(address):
            raise BadInput(f"the base URL {address!r} should look like http://localhost:8000/v1")
        if not (self._key.isascii() and self._key.isprintable()):
            raise BadInput(f"{model.key_variable} holds a character that no key has; copy it again")
        self._client = openai.OpenAI(
            api_key=self._key or "none",
            base_url=address,
            timeout=model.timeout,
            max_retries=0,
            http_client=openai.DefaultHttpxClient(trust_env=False) if key else None,
        )
        self._model, self._say = model, say
        base = self._client.base_url
        self._where, self._url = (
            base.netloc.decode(),
            str(base.copy_with(path=f"{base.path.rstrip('/')}/chat/completions")),
        )
        self._refused: set[str] = set()
        self._said_once: set[str] = set()
        self._has_answered = False

    def complete(self, request: Request, stop: threading.Event) -> Reply:
        failures = 0
        while True:
            try:
                if reply := self._try(request):
                    return reply
            except _Passing as failure:
                failures += 1
                backoff = min(30, 2**failures / 4) * random.SystemRandom().uniform(0.75, 1)
                wait = backoff if failure.wait is None else failure.wait
                if failures > self._model.retries or wait > _LONGEST_WAIT or stop.wait(wait):
                    raise RunFailed(str(failure)) from None

    def _try(self, request: Request) -> Reply | None:
        """None if the server refused a parameter, which the next try does without."""
        wanted = {"max_tokens": self._model.max_tokens, "temperature": request.temperature, "seed": request.seed}
        names = {name: _FALLBACKS[name] if name in self._refused else name for name in wanted}
        sent = {names[name]: value for name, value in wanted.items() if value is not None and names[name]}
        body = {"model": self._model.name, "messages": [{"role": "user", "content": request.prompt}]}
        try:
            answer = self._client.post(self._url, body=body | sent | self._model.extra, cast_to=bytes)
        except openai.APITimeoutError:
            raise _Passing(
                f"{self._where} did not answer within {self._model.timeout:g} s; raise model.timeout"
            ) from None
        except openai.APIStatusError as error:
            self._has_answered = True
            if not (refused := self._refused_parameter(error, [name for name in wanted if name in sent])):
                raise RunFailed(self._explain(error)) from None
            self._refused.add(refused)
            other = _FALLBACKS[refused]
            self._once(
                f"The server refuses {refused}; {f'sending {other}' if other else 'leaving it out'} from now on."
            )
            return None
        except openai.APIError as error:
            # A server that has answered may be restarting. One that never has is at another address.
            absent = type(error.__cause__).__name__ in ("ConnectError", "ProxyError") and not self._has_answered
            cause = self._hide(str(error.__cause__ or error))
            raise (RunFailed if absent else _Passing)(
                f"cannot reach {self._where} ({cause}); check --base-url or OPENAI_BASE_URL"
            ) from None
        self._has_answered = True
        return self._reply(answer.decode(errors="replace"), request.prompt)

    def _refused_parameter(self, error: openai.APIStatusError, sent: list[str]) -> str | None:
        """The parameter that it refuses, if any. Raises if the error passes, or concerns this prompt alone."""
        status = error.status_code
        if status == 413 or (status in (400, 422, 500) and _OVERFLOW.search(error.message)):
            self._once("Warning: a prompt did not fit the model, so shorter ones are tried. Set model.context.")
            raise TooLong(f"the prompt does not fit the model: {self._said(error)}", UNREADABLE)
        if error.code in _FILTERED:
            raise Unrepairable(f"the server refused the prompt: {self._said(error)}", UNREADABLE)
        if (status in (408, 409, 429) or status >= 500) and not _QUOTA.search(error.message):
            raise _Passing(self._explain(error), _retry_after(error.response.headers))
        named = [name for name in sent if re.search(rf"\b{name}\b", error.param or error.message)]
        return named[0] if named and status in (400, 422) else None

    def _reply(self, body: str, prompt: str) -> Reply:
        # Read by hand, since compatible servers leave out what the client's types take for granted.
        try:
            answer = json.loads(body)
            if answer.get("error"):  # gateways report a provider's failure inside a 200
                said = self._hide(str(answer["error"]))[:300]
                raise _Passing(f"{self._where} reported an error ({said}); try again later")
            choice = (answer["choices"] or [{}])[0]
            content = (choice.get("message") or {}).get("content") or ""
            text = content if isinstance(content, str) else "".join(part.get("text") or "" for part in content)
            usage = answer.get("usage") or {}
            counts: list[Any] = [usage.get("prompt_tokens"), usage.get("completion_tokens")]
            reasoning = (usage.get("completion_tokens_details") or {}).get("reasoning_tokens")
        except (ValueError, LookupError, TypeError, AttributeError):
            trouble = (
                f"{self._where} did not answer with a chat completion; check --base-url: {self._hide(body)[:200]!r}"
            )
            raise (_Passing if body.lstrip()[:1] in "{" else RunFailed)(trouble) from None  # it may have been cut short
        text = self._hide(text).encode(errors="replace").decode()
        if estimated := not (all(type(count) is int and 0 <= count < 2**40 for count in counts) and counts[0]):
            counts = [estimate_tokens(prompt), estimate_tokens(text)]
        elif len(prompt) > 2000 and counts[0] < len(prompt) / 8:  # Ollama cuts a long prompt and says nothing
            self._once(
                "Warning: the server counts far fewer prompt tokens than were sent, so it may be cutting them short. "
                "Raise its context window (Ollama: OLLAMA_CONTEXT_LENGTH), or set model.context to its size."
            )
        version = " ".join(
            str(part) for part in (answer.get("model") or self._model.name, answer.get("system_fingerprint")) if part
        )
        thought = reasoning if type(reasoning) is int and 0 <= reasoning < 2**40 else 0
        return Reply(
            text,
            self._hide(version)[:200],
            counts[0],
            counts[1],
            estimated,
            choice.get("finish_reason") == "length",
            thought,
        )

    def _explain(self, error: openai.APIStatusError) -> str:
        status, variable = error.status_code, self._model.key_variable
        advice = {
            401: f"check {variable}",
            403: f"check {variable} and its access to the model",
            404: f"check --model ({self._model.name}) and that --base-url ends in /v1",
            429: "lower model.concurrency, or raise model.retries",
        }.get(
            status,
            "try again later" if status >= 500 else f"check --model ({self._model.name}) and the [model] settings",
        )
        if status == 404 and not re.search(r"(?i)\bmodel\b", self._said(error)):
            advice += f", since the request went to {self._hide(error.request.url.path)}"
        elif status == 404:
            advice = f"check --model ({self._model.name})"
        if status == 402 or _QUOTA.search(error.message):
            advice = f"the quota or credit of the account behind {variable} is used up"
        return f"{self._where} answered {status} ({self._said(error)}); {advice}"

    def _said(self, error: openai.APIError) -> str:
        said = error.body.get("message", error.body) if isinstance(error.body, dict) else error.message
        return " ".join(self._hide(str(said)).split())[:300]

    def _hide(self, text: str) -> str:
        """Servers quote a wrong key back. Short keys are placeholders such as "none", and are common words."""
        return text.replace(self._key, "[key]") if len(self._key) >= 12 else text

    def _once(self, text: str) -> None:
        with _SAYING:
            if text not in self._said_once:
                self._said_once.add(text)
                self._say(text)


_SAYING = threading.Lock()


def _retry_after(headers: Any) -> float | None:
    """In milliseconds, in seconds or as a date."""
    for name, unit in (("retry-after-ms", 1000), ("retry-after", 1)):
        with contextlib.suppress(KeyError, ValueError):
            return max(0.0, float(headers[name]) / unit)
    with contextlib.suppress(KeyError, ValueError):
        return max(0.0, float(parsedate_to_datetime(headers["retry-after"]).timestamp()) - time.time())
    return None


def _is_web_address(address: str) -> bool:
    try:
        parts = urlsplit(address)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
