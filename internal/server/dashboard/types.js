// The API's objects, as far as the dashboard reads them. /openapi.json has them whole.

/**
 * @typedef {{input_tokens: number, output_tokens: number, model_calls: number, tool_calls: number, cost_usd: number | null}} Usage
 *
 * @typedef {{profile?: string, provider?: string, model?: string, toolsets?: string[], skills?: string[], backend?: string, image?: string,
 *   cwd?: string, repo?: string, harness?: string, timeout?: number, budget_usd?: number, budget_tokens?: number,
 *   check_command?: string, goal?: boolean, output_schema?: object}} Choices
 *
 * @typedef {{created_by?: string, submitter?: object}} Creator
 *
 * @typedef {{name: string, role: "viewer" | "submitter" | "admin", profiles?: string[]}} Identity
 *
 * @typedef {{commit?: string, branch?: string, pushed?: boolean, pull_request?: string}} Changes
 *
 * @typedef {{output: string, exit_code: number, timed_out?: boolean}} Check
 *
 * @typedef {{id: string, kind: "approval" | "clarify", text: string, reason?: string, choices?: string[]}} Question
 *
 * @typedef {Changes & {id: string, state: string, source: string, source_id: string, queue: string, worker: string,
 *   waiting?: string, waiting_since?: string, question?: Question, has_mail?: boolean, created_by?: string, forked_from?: string,
 *   output: string, result?: unknown, error: string, fault?: string, cause?: string, limit?: string, warning?: string, check?: Check,
 *   attempts: number, takeovers: number, usage: Usage, worked_seconds: number, working_since?: string,
 *   created_at: string, started_at: string | null, finished_at: string | null,
 *   job: Choices & Creator & {prompt?: string, attended?: boolean, no_agent?: boolean}}} Run
 *
 * @typedef {{number?: number, event: number, changed?: boolean}} Step
 *
 * @typedef {{number: number, worker: string, reason?: string, model?: string, scripted?: boolean}} Attempt
 *
 * @typedef {{message: {text?: string, reasoning?: string, calls?: {id: string, name: string, args: string}[]}, usage?: {model?: string}}} Reply
 *
 * @typedef {{seq: number, at: string, kind: string, agent?: string, text?: string, stage?: string, tools?: string[], sender?: string,
 *   call_id?: string, failed?: boolean, interrupted?: boolean, notice?: boolean, restored?: boolean, objection?: string, finding?: string,
 *   follow_up?: string, warning?: string, reply?: Reply, attempt?: Attempt, checkpoint?: object, question?: Question,
 *   answer?: {by: string, approved?: boolean, text?: string}}} RunEvent
 */

/**
 * @typedef {Choices & Creator & {id: string, name: string, prompt: string, schedule: string, timezone: string, state: string,
 *   next_run_at: string | null, last_run_at: string | null, last_status: string, last_error: string, last_output?: string,
 *   last_delivery_error: string, failure_streak: number, waiting?: string, fired: number, repeat: number, open_runs: number, no_agent: boolean,
 *   overlap: string, missed: string, retries: number, deliver?: string[], script?: {name: string, source: string}}} CronJob
 *
 * @typedef {{due_at: string, status: string, count: number, run_id?: string, reason?: string, output?: string, error?: string,
 *   usage?: Usage, deliveries?: {target: string, state: string}[]}} CronEntry
 *
 * @typedef {Changes & {id: string, board: string, title: string, body: string, status: string, assignee: string, priority: number,
 *   parents: string[], waiting?: string, summary: string, result?: string, run_id?: string, run_count: number, merge?: boolean,
 *   created_at: string, created_by?: string, workspace: {kind: string, path?: string}, job?: Choices & Creator,
 *   phase?: string, reviewer?: string}} Card
 *
 * @typedef {Card & {repo?: string, children: string[], attachments: {filename: string, size: number}[],
 *   comments: {author: string, body: string, created_at: string}[],
 *   events: {kind: string, detail?: string, created_at: string}[],
 *   runs: {number: number, run_id?: string, phase?: string, outcome: string, summary?: string, error?: string, ended_at?: string, usage?: Usage}[]}} CardDetail
 *
 * @typedef {{id: string, title: string, status: string, parents: string[]}} GraphCard
 *
 * @typedef {{cards: GraphCard[], more: boolean}} Graph
 */

/**
 * @typedef {Creator & {id: string, name: string, state: string, error?: string, dataset: string, dataset_sha256: string, agent: string,
 *   models: string[], created_at: string, planned: number, trials: number, passed: number, failed: number, unscored: number, errors: number,
 *   unreadable: number, usage: Usage, pass_at_k: Record<string, number>, pass_at_k_interval: Record<string, [number, number]>}} Batch
 *
 * @typedef {{id: string, sample: number, status: string, score?: number, run_id?: string, prompt?: string, output?: string, target?: string[],
 *   answer?: string, unreadable?: boolean, reason?: string, error?: string, check?: Check, metadata?: Record<string, unknown>}} Trial
 *
 * @typedef {{value: string, rows: number, trials: number, passed: number, mean_score: number, mean_score_stderr: number}} ScoreGroup
 *
 * @typedef {{rows: number, unpaired: number, a: number, b: number, difference: number, difference_stderr: number, p_value: number,
 *   mended: string[], broke: string[], changes: {a: Trial, b: Trial}[]}} Comparison
 */

/**
 * @typedef {{id: string, role: string, running?: number, concurrency?: number, draining?: boolean,
 *   unfit?: {part: string, reason: string}[], queues?: Record<string, number>}} Member
 *
 * @typedef {{from: string, runs: Record<string, number>}} Period
 *
 * @typedef {{runs: Record<string, number>, minutes: Period[], outages?: {provider: string, model: string, reason: string, since: string}[],
 *   queues: {queue: string, depth: number, oldest_seconds: number, workers: number}[]}} Fleet
 *
 * @typedef {{runs: number, fault?: string, cause?: string, error: string, errors: number, run_id: string, run_ids: string[]}} Failure
 *
 * @typedef {{runs: number, for: string, reason?: string, run_id: string, since: string}} Wait
 *
 * @typedef {{since: string, periods: (Period & {tokens: number, cost_usd: number})[], failures: Failure[], waits: Wait[]}} Review
 *
 * @typedef {{runs: Run[], cards: Card[]}} Inbox
 *
 * @typedef {{name: string, role: string, profiles?: string[], created_by: string, created_at: string, expires_at: string | null}} Token
 *
 * @typedef {{at: string, who: string, run?: string, action: string, target: string, detail?: string}} AuditEntry
 *
 * @typedef {Choices & {name: string, description?: string, events?: string[], filters?: object[], prompt: string,
 *   secret_env?: string, deliver?: string[]}} Webhook
 */

/**
 * Where the browser is: #/runs/ID?state=failed has an id and a query.
 * @typedef {{id: string, query: Record<string, string>, signal: AbortSignal}} Place
 */

export {};
