"""Each provider's way of saying each thing, and what the run then does. The shapes follow their documented errors."""

import threading

import pytest
from support import DISC, POINT, completion, error, fenced, point, run_task, varied, write_task

import coevo

NO_HINT = ("X-Hint", "none")
ONE = {"search.offspring": 1, "search.initialise": 0, "task.retests": 0, "model.concurrency": 1}
GOOD = fenced(point(0.5, 0.5))


def gemini(message, code=400, status="INVALID_ARGUMENT", details=()):
    return code, [{"error": {"code": code, "message": message, "status": status, "details": list(details)}}], NO_HINT


def anthropic(message, code=400, kind="invalid_request_error"):
    return code, {"type": "error", "error": {"type": kind, "message": message}}


def mistral(field):
    detail = {"type": "extra_forbidden", "loc": ["body", field], "msg": "Extra inputs are not permitted", "input": 1}
    return 422, {"object": "error", "message": {"detail": [detail]}, "type": "invalid_request_error"}


def xai(message, code=400):
    return code, {"code": "Client specified an invalid argument", "error": message}


def vllm(message, code=400):
    return code, {"object": "error", "message": message, "type": "BadRequestError", "param": None, "code": code}


def quota(kind):
    details = [{"violations": [{"quotaId": f"GenerateRequests{kind}PerProjectPerModel"}]}, {"retryDelay": "34s"}]
    return gemini("You exceeded your current quota, please check your plan.", 429, "RESOURCE_EXHAUSTED", details)


def after(server, *answers):
    queue = list(answers)
    server.script = lambda request: queue.pop(0) if queue else GOOD


def proposal(tmp_path, server, settings=None, **task):
    run = run_task(tmp_path, POINT, DISC, set=ONE | (settings or {}), server=server, **task)
    return run, run.programs[1]


@pytest.fixture
def waits(monkeypatch):
    """The seconds that calls have waited between tries, which pass at once."""
    taken, real = [], threading.Event.wait

    def wait(event, timeout=None):
        is_a_call = timeout is not None and "_serve" in threading.current_thread().name
        return taken.append(timeout) if is_a_call else real(event, timeout)

    monkeypatch.setattr(threading.Event, "wait", wait)
    return taken


@pytest.mark.parametrize(
    ("parameter", "answer"),
    [
        ("seed", gemini('Invalid JSON payload received. Unknown name "seed": Cannot find field.')),
        ("seed", mistral("seed")),
        ("seed", (400, error("Unrecognized request argument supplied: seed"))),  # Azure
        ("top_p", (400, error("Not supported with this model.", param="top_p", code="unsupported_parameter"))),
        ("top_p", anthropic("`temperature` and `top_p` cannot both be specified for this model.")),
        ("temperature", (400, error("Only the default (1) value is supported.", param="temperature"))),
        ("presence_penalty", xai("Argument not supported on this model: presencePenalty")),
    ],
)
def test_refused_parameter_is_dropped_and_named(tmp_path, server, capfd, parameter, answer):
    server.script = lambda request: answer if parameter in request else GOOD
    settings = {"model.temperature": 0.5, "model.extra": {"top_p": 0.9, "presence_penalty": 1}, "search.offspring": 2}
    run = coevo.run(
        write_task(tmp_path, POINT, DISC), tmp_path / "run", model="m", base_url=server.url, set=ONE | settings
    )
    assert (run.programs[1]["valid"], len(server.requests), run.usage["calls"]) == (True, 3, 2)
    assert server.requests[0].keys() - server.requests[-1].keys() == {parameter}
    assert capfd.readouterr().err.count(f"refuses {parameter}") == 1


def test_parameter_that_is_not_about_sampling_is_never_dropped(tmp_path, server):
    after(server, (400, error("Unknown parameter: 'provider'.", param="provider")))
    with pytest.raises(coevo.RunFailed, match="Unknown parameter: 'provider'"):
        proposal(tmp_path, server, {"model.extra.provider.data_collection": "deny"})


@pytest.mark.parametrize(
    ("answer", "cap"),
    [
        ((400, error("Invalid max_tokens value, the valid range of max_tokens is [1, 8192]")), 8192),  # DeepSeek
        ((400, error("max_tokens is too large: 50000. This model supports at most 16384.", param="max_tokens")), 16384),
        (anthropic("max_tokens: 50000 > 32000, which is the maximum allowed for claude-opus-4-20250514"), 32000),
        (gemini("It has a maxOutputTokens value of 50000 but the supported range is 1 to 8193 (exclusive)."), 8192),
        (
            (402, error("It needs more credits, or fewer max_tokens. You can only afford 5000.", code=402), NO_HINT),
            5000,
        ),
        ((400, error("max_tokens is out of its valid range")), 6250),
    ],
)
def test_cap_that_is_too_high_is_lowered_and_still_sent(tmp_path, server, answer, cap):
    server.script = lambda request: answer if request.get("max_tokens", 0) > cap else GOOD
    assert proposal(tmp_path, server, {"model.max_tokens": 50_000})[1]["valid"]
    assert (server.requests[-1]["max_tokens"], "max_completion_tokens" in server.requests[-1]) == (cap, False)


@pytest.mark.parametrize(
    ("answer", "count", "seconds"),
    [
        (quota("PerMinute"), 2, 68),
        ((429, error("Rate limit reached for requests per min (RPM)."), ("Retry-After", "2")), 9, 60),
        ((429, error("Rate limit reached on tokens per min (TPM).", code="rate_limit_exceeded"), NO_HINT), 9, 60),
        ((429, {"message": "Requests rate limit exceeded"}, NO_HINT), 9, 60),  # Mistral
        (
            (429, error("Exceeded token rate limit. See aka.ms/oai/quotaincrease", code="429"), ("Retry-After", "60")),
            1,
            60,
        ),
        ((402, error("Insufficient credits for requests in flight", code=402), ("Retry-After", "20")), 3, 60),
    ],
)
def test_minutes_limit_is_waited_out(tmp_path, server, waits, answer, count, seconds):
    after(server, *[answer] * count)
    run, program = proposal(tmp_path, server)
    assert (program["valid"], run.usage["calls"], len(waits), sum(waits) >= seconds) == (True, 1, count, True)


def test_rate_limit_that_never_ends_stops_the_run(tmp_path, server, waits):
    server.script = lambda _: (429, error("Too many requests"), NO_HINT)
    with pytest.raises(coevo.RunFailed, match="Too many requests"):
        proposal(tmp_path, server)
    assert 60 < sum(waits) < 120


@pytest.mark.parametrize(
    ("answer", "cause", "calls"),
    [
        ((403, error("It requires moderation. Your input was flagged for violence", code=403)), "flagged for", 0),
        ((400, error("Filtered by the content management policy.", code="content_filter")), "management policy", 0),
        ((400, error("Content Exists Risk")), "Content Exists Risk", 0),  # DeepSeek
        (xai("Content violates usage guidelines.", 403), "usage guidelines", 0),
        ((200, completion(None, "content_filter")), "content_filter", 1),
        ((200, completion(GOOD, "content_filter: RECITATION")), "recitation", 1),  # Gemini
        ((200, completion("", "refusal")), "refusal", 1),  # Anthropic
        ((400, error("Could not finish because max_tokens or model output limit was reached.")), "output limit", 1),
    ],
)
def test_trouble_with_one_prompt_loses_that_proposal_with_its_cause(tmp_path, server, answer, cause, calls):
    after(server, answer)
    run, program = proposal(tmp_path, server, {"search.offspring": 2})
    assert (cause in program["reason"], run.programs[2]["valid"], run.usage["calls"]) == (True, True, calls + 1)


@pytest.mark.parametrize(
    ("answer", "calls"),
    [
        ((200, completion(fenced(point(0.9, 0.1)), "error")), 2),  # OpenRouter, Mistral
        ((200, completion(fenced(point(0.9, 0.1)), "insufficient_system_resource")), 2),  # DeepSeek
        ((200, completion(fenced(point(0.9, 0.1)), "abort")), 2),  # vLLM
        ((200, "\n\n"), 2),  # DeepSeek, having kept the connection open
        ((200, error("Provider returned error", code=502)), 1),
        (anthropic("Overloaded", 529, "overloaded_error"), 1),
        ((503, error("Loading model", code=503, type="unavailable_error")), 1),  # llama.cpp
        ((504, "<html>Gateway Time-out</html>"), 2),
    ],
)
def test_unfinished_reply_is_asked_for_again_and_counted_if_it_may_be_billed(tmp_path, server, waits, answer, calls):
    after(server, answer)
    run, program = proposal(tmp_path, server)
    assert (program["objectives"], run.usage["calls"]) == ({"x": 0.5, "y": 0.5}, calls)
    assert coevo.replay(run, tmp_path / "again", workers=1, quiet=True).front == run.front


WORDY = DISC.replace('"y": y}', '"y": y, "feedback": " ".join(f"note {i}" for i in range(2000))}')


@pytest.mark.parametrize(
    "answer",
    [
        (400, error("Please shorten the messages.", code="context_length_exceeded")),
        (429, error("Request too large for the model on tokens per min (TPM): Limit 3000, Requested 5000.")),
        gemini("The input token count (5000) exceeds the maximum number of tokens allowed (4096)."),
        anthropic("prompt is too long: 5000 tokens > 4096 maximum"),
        (400, {"object": "error", "message": "Prompt contains 5000 tokens, too large for model with 4096."}),
        xai("This model's maximum prompt length is 4096 but the request contains 5000 tokens."),
        vllm("The decoder prompt (length 5000) is longer than the maximum model length of 4096."),
        (400, error("the input length exceeds the context length")),  # Ollama
        (400, error("try increasing it", type="exceed_context_size_error", n_ctx=4096)),  # llama.cpp
        (200, error("Provider returned error", code=400, metadata={"raw": "Input is too long for this model."})),
        (200, error("This endpoint's maximum context length is 4096 tokens.")),
    ],
)
def test_overflow_gets_a_shorter_prompt(tmp_path, server, answer):
    server.script = lambda request: answer if len(request["prompt"]) > 8000 else GOOD
    run = run_task(tmp_path, POINT, WORDY, set=ONE, server=server)
    assert (run.programs[1]["valid"], len(server.requests), run.usage["calls"]) == (True, 2, 1)


def test_budgets_own_cap_is_lowered_before_a_prompt_is_blamed(tmp_path, server):
    overflow = vllm("This model's maximum context length is 8192 tokens. However, you requested more.")
    server.script = lambda request: overflow if request["max_tokens"] > 7000 else GOOD
    assert proposal(tmp_path, server, {"budget.tokens": 100_000})[1]["valid"]
    assert len({request["prompt"] for request in server.requests}) == 1


@pytest.mark.parametrize(("window", "fingerprint"), [(1000, None), (4096, "fp_ollama")])
def test_reply_to_a_prompt_that_was_cut_is_not_used_and_prompts_then_fit(tmp_path, server, window, fingerprint):
    def script(request):
        tokens = len(request["prompt"]) // 4
        text = fenced(point(0.9, 0.1)) if tokens > window else varied(request)
        usage = {"prompt_tokens": min(tokens, window), "completion_tokens": 10}
        return 200, completion(text, usage=usage, system_fingerprint=fingerprint)

    server.script = script
    run = run_task(tmp_path, POINT, WORDY, set=ONE | {"search.offspring": 4}, server=server)
    assert [len(request["prompt"]) // 4 > window for request in server.requests[:4]] == [True, False, False, False]
    assert point(0.9, 0.1) not in [program["source"] for program in run.programs]
    assert run.usage["calls"] == len(server.requests)


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        (gemini("API key not valid. Please pass a valid API key."), "API key not valid.*OPENAI_API_KEY"),
        (quota("PerDay"), "exceeded your current quota.*used up"),
        (anthropic("Your credit balance is too low."), "credit balance.*used up"),
        ((402, error("Insufficient Balance"), NO_HINT), "Insufficient Balance.*used up"),
        (xai("Your team has used all available credits.", 403), "all available credits.*used up"),
        ((404, error("The API deployment for this resource does not exist.")), "API deployment.*--model"),
        ((404, error('model "m" not found, try pulling it first')), "try pulling it first.*--model"),  # Ollama
        (mistral("messages"), "body messages Extra inputs are not permitted"),
        ((400, "<h1>Bad Request</h1>"), "Bad Request"),
        ((200, "[" * 100_000 + "]" * 100_000), "nested too deeply"),
        ((400, "[" * 100_000 + "]" * 100_000), "answered 400"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_lasting_error_stops_at_once_in_the_servers_words(tmp_path, server, answer, words):
    server.script = lambda _: answer
    with pytest.raises(coevo.RunFailed, match=words):
        proposal(tmp_path, server)
    assert len(server.requests) == 1


def test_purposes_that_differ_in_punctuation_are_two_prompts(tmp_path):
    (tmp_path / "mine.py").write_text(
        "def steps(parents, rng, ask):\n"
        "    x, y = ask('0.25', 'step-1.1'), ask('0.5', 'step-11')\n"
        "    return f'def point():\\n    return {x}, {y}\\n'\n"
    )
    done = threading.Event()

    def echo():
        while not done.wait(0.05):
            for prompt in (tmp_path / "run/prompts").glob("*[0-9].md"):
                if not prompt.with_suffix(".reply.md").exists():
                    prompt.with_suffix(".reply.md").write_text(prompt.read_text())

    threading.Thread(target=echo, daemon=True).start()
    mine = {"model.name": "manual", "search.operators": f"{tmp_path}/mine.py:steps"}
    run = run_task(tmp_path, POINT, DISC, set=ONE | mine)
    done.set()
    assert run.programs[1]["objectives"] == {"x": 0.25, "y": 0.5}
