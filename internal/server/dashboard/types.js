// The API's objects, as far as the dashboard reads them. /openapi.json has them whole.

/**
 * @typedef {{input_tokens: number, output_tokens: number, model_calls: number, tool_calls: number, cost_usd: number | null}} Usage
 *
 * @typedef {{profile?: string, provider?: string, model?: string, toolsets?: string[], skills?: string[],
 *   backend?: string, image?: string, cwd?: string}} Choices
 *
 * @typedef {{id: string, state: string, source: string, source_id: string, queue: string, worker: string, waiting?: string,
 *   output: string, error: string, warning?: string, attempts: number, takeovers: number, retries: number, usage: Usage,
 *   created_at: string, started_at: string | null, finished_at: string | null,
 *   commit?: string, branch?: string, pushed?: boolean, pull_request?: string,
 *   job: Choices & {prompt: string, attended?: boolean}}} Run
 *
 * @typedef {{id: string, name: string, args: string}} ToolCall
 *
 * @typedef {{seq: number, at: string, kind: string, agent?: string, text?: string, stage?: string, tools?: string[],
 *   call_id?: string, failed?: boolean, interrupted?: boolean, notice?: boolean, restored?: boolean,
 *   reply?: {message: {text?: string, reasoning?: string, calls?: ToolCall[]}, usage?: {model?: string}},
 *   follow_up?: string, warning?: string, question?: {text: string}, answer?: {by: string, approved?: boolean, text?: string},
 *   attempt?: {number: number, worker: string, reason?: string, model?: string, scripted?: boolean}}} RunEvent
 *
 * @typedef {Choices & {id: string, name: string, prompt: string, schedule: string, timezone: string, state: string,
 *   next_run_at: string | null, last_run_at: string | null, last_status: string, last_error: string, last_output?: string,
 *   last_delivery_error: string, failure_streak: number, waiting?: string, fired: number, repeat: number,
 *   overlap: string, missed: string, retries: number, deliver?: string[], script?: {name: string, source: string}}} CronJob
 *
 * @typedef {{due_at: string, status: string, count: number, run_id?: string, reason?: string, output?: string, error?: string,
 *   usage?: Usage, deliveries?: {target: string, state: string}[]}} CronEntry
 *
 * @typedef {{id: string, board: string, title: string, body: string, status: string, assignee: string, priority: number,
 *   parents: string[], waiting?: string, summary: string, result?: string, run_id?: string, run_count: number,
 *   created_at: string, created_by?: string, workspace: {kind: string, path?: string}, job?: Choices,
 *   phase?: string, reviewer?: string, branch?: string, commit?: string, pull_request?: string}} Card
 *
 * @typedef {Card & {children: string[], attachments: {filename: string, size: number}[],
 *   comments: {author: string, body: string, created_at: string}[],
 *   events: {kind: string, detail?: string, created_at: string}[],
 *   runs: {number: number, run_id?: string, outcome: string, summary?: string, error?: string, usage: Usage}[]}} CardDetail
 *
 * @typedef {{id: string, name: string, state: string, dataset: string, agent: string, models: string[], created_at: string,
 *   planned: number, trials: number, passed: number, failed: number, unscored: number, errors: number, usage: Usage,
 *   pass_at_k: Record<string, number>, pass_at_k_interval: Record<string, [number, number]>}} Batch
 *
 * @typedef {{id: string, role: string, running?: number, concurrency?: number, draining?: boolean, unfit?: {part: string}[], queues?: Record<string, number>}} Member
 *
 * @typedef {{from: string, runs: Record<string, number>}} Period
 *
 * @typedef {{runs: Record<string, number>, hours: Period[], minutes: Period[],
 *   queues: {queue: string, depth: number, oldest_seconds: number, workers: number}[]}} Fleet
 */

/**
 * Where the browser is: #/runs/ID?state=failed has an id and a query.
 * @typedef {{id: string, query: Record<string, string>, signal: AbortSignal}} Place
 */

export {};
