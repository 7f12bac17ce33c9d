"""The API's JSON. Each object is a plain dict, so it also has the fields that are not named here."""

from typing import Any, Literal, NotRequired, TypedDict

State = Literal["queued", "running", "succeeded", "failed", "cancelled"]
Fault = Literal["agent", "limit", "model", "infrastructure"]


class Resources(TypedDict, total=False):
    cpu: float
    memory_mb: int
    disk_mb: int


class Choices(TypedDict, total=False):
    """A job's flags, by their names in the API. A time is seconds, or text such as "1h30m"."""

    profile: str
    provider: str
    model: str
    toolsets: list[str]
    skills: list[str]
    backend: str
    image: str
    cwd: str
    resources: Resources
    queue: str
    max_steps: int
    timeout: float | str
    budget_usd: float
    budget_tokens: int
    reasoning: str
    temperature: float
    top_p: float
    model_seed: int
    system_prompt: str
    patience: float | str
    check_command: str
    check_rounds: int
    check_timeout: float | str
    goal: bool
    goal_max_turns: int
    output_schema: dict[str, Any]
    secrets: list[str]
    ask: bool
    harness: str
    harness_command: str
    repo: str
    ref: str
    branch: str
    push: bool
    pr: bool
    workspace: str
    deliver: list[str]


class Usage(TypedDict):
    input_tokens: int
    output_tokens: int
    cached_tokens: int
    model_calls: int
    tool_calls: int
    cost_usd: float | None


class Question(TypedDict):
    id: str
    kind: Literal["approval", "clarify"]
    text: str
    reason: NotRequired[str]
    choices: NotRequired[list[str]]


class Run(TypedDict):
    id: str
    state: State
    output: str
    error: str
    fault: NotRequired[Fault]
    warning: NotRequired[str]
    result: NotRequired[Any]
    question: NotRequired[Question]
    waiting: NotRequired[str]
    branch: NotRequired[str]
    commit: NotRequired[str]
    pull_request: NotRequired[str]
    forked_from: NotRequired[str]
    created_by: NotRequired[str]
    source: str
    source_id: str
    queue: str
    worker: str
    attempts: int
    takeovers: int
    retries: int
    created_at: str
    started_at: str | None
    finished_at: str | None
    worked_seconds: float
    usage: Usage
    job: dict[str, Any]


class ToolCall(TypedDict):
    id: str
    name: str
    args: str


class Message(TypedDict):
    role: str
    text: NotRequired[str]
    reasoning: NotRequired[str]
    calls: NotRequired[list[ToolCall]]


class Reply(TypedDict):
    message: Message
    stop: str


class Event(TypedDict):
    """An entry of a run's journal. Its kind says which of the other fields it has."""

    seq: int
    at: str
    kind: str
    agent: NotRequired[str]
    text: NotRequired[str]
    reply: NotRequired[Reply]
    call_id: NotRequired[str]
    failed: NotRequired[bool]
    question: NotRequired[Question]


class StoredFile(TypedDict):
    path: str
    type: Literal["file", "link", "folder"]
    mode: str
    size: int
    link: NotRequired[str]


class Card(TypedDict):
    id: str
    title: str
    status: str


class Inbox(TypedDict):
    runs: list[Run]
    cards: list[Card]


class Batch(TypedDict):
    id: str
    name: str
    state: Literal["running", "stopped", "finished"]
    error: NotRequired[str]
    trials: int
    passed: int
    failed: int
    errors: int
    pending: int
    mean_score: float | None
    pass_at_k: dict[str, float]
    usage: Usage


class Trial(TypedDict):
    """A line of a batch's results.jsonl."""

    id: str
    sample: int
    status: str
    run_id: str
    prompt: str
    target: str | list[str] | None
    output: str
    error: NotRequired[str]
    score: float | None
    metadata: dict[str, Any] | None
    usage: Usage
