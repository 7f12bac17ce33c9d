package transcript

import (
	"encoding/json"
	"strings"
	"time"
)

// Kind says what an event records, and so which fields of [Event] it uses.
type Kind string

// The kinds of event.
const (
	// KindAttempt says that a worker took the run. It uses Attempt.
	KindAttempt Kind = "attempt"
	// KindRestart says that the run starts over, and that earlier events no longer
	// count. Text gives the reason.
	KindRestart Kind = "restart"
	// KindReset says that the conversation starts afresh in the same sandbox, as at a chat's /new.
	KindReset Kind = "reset"
	// KindSystem gives an agent its system prompt, in Text. It also uses Tools, Shared and Today.
	KindSystem Kind = "system"
	// KindUser is a message to the agent, in Text. It also uses Sender, Reminder, Objection, Notice,
	// Turn, FollowUp and Today.
	KindUser Kind = "user"
	// KindReply is the model's Reply, as it came.
	KindReply Kind = "reply"
	// KindEmptyReply says that the model named in Text gave an empty reply to a tool's
	// question. Older journals also use it for an agent's step. It uses Usage.
	KindEmptyReply Kind = "empty_reply"
	// KindBrokenReply says that a reply of the model named in Text broke off, and was
	// dropped. It uses Usage.
	KindBrokenReply Kind = "broken_reply"
	// KindCall says that the tool call CallID is about to start.
	KindCall Kind = "call"
	// KindCallWithdrawn says that the tool call CallID did not start after all, for the reason
	// in Text. The next attempt runs it.
	KindCallWithdrawn Kind = "call_withdrawn"
	// KindResult is the result of the tool call CallID, in Text. It also uses Failed,
	// Interrupted, Warning, Dir, Ending and ChildSteps.
	KindResult Kind = "result"
	// KindChild says that the agent's current call has started the child named in Text.
	KindChild Kind = "child"
	// KindCompaction replaces all messages but the first and the last Kept with the
	// summary in Text. It also uses Usage.
	KindCompaction Kind = "compaction"
	// KindQuestion says that a tool put a question of its own to the model named in
	// Text. It uses Usage.
	KindQuestion Kind = "question"
	// KindJudgement is what a model found of the agent's ending, in a job with a goal. It uses Finding
	// and Usage. Text is the reason, or a reply that could not be read.
	KindJudgement Kind = "judgement"
	// KindSandbox says that a Sandbox was opened.
	KindSandbox Kind = "sandbox"
	// KindSandboxLost says that the sandbox can no longer be reached. Text is what the
	// model is told. It also uses Notice, Restored, Failed and Stage.
	KindSandboxLost Kind = "sandbox_lost"
	// KindCheckpoint says that the run's files are stored, with the changes of the journal's
	// first Covers events. It has a Checkpoint, unless the one before it still holds. With Failed,
	// it says that they could not be stored, and Text says why.
	KindCheckpoint Kind = "checkpoint"
	// KindFork ends the events that were copied from the run named in Text. The limits start anew.
	KindFork Kind = "fork"
	// KindStage says that the job's Stage is about to run the command in Text.
	KindStage Kind = "stage"
	// KindStageResult says that the Stage has ended. Text is the JSON of a
	// queue.StageResult. It also uses Failed and Dir, and Interrupted for a harness that was stopped.
	KindStageResult Kind = "stage_result"
	// KindPart says how far a part of the job's scenario has come. Text is JSON that only workers read.
	KindPart Kind = "part"
	// KindRepo says how far the work on the job's repository has come. It may use Text, Repo and Blobs.
	KindRepo Kind = "repo"
	// KindNote is Text for whoever reads the transcript. The model does not see it.
	// It may use RunWarning, Window, Failed and Usage. The note that a retry adds has the Outcome
	// with which the run had ended, without its output.
	KindNote Kind = "note"
	// KindParked says that the run left its worker to wait, for the reason in Text. Failed
	// says that the run itself may be the cause, and Interrupted that it has to start over.
	KindParked Kind = "parked"
	// KindAsked says that the run left its worker, since the tool call CallID has a Question for a person.
	KindAsked Kind = "asked"
	// KindAnswered has the Answer to the question of the tool call CallID, which is then made again.
	KindAnswered Kind = "answered"
	// KindEnd says that the run's Outcome is decided, and only clean-up is left. A run
	// that has no sandbox to close ends without it.
	KindEnd Kind = "end"
)

// FollowUp says why the model is asked to go on after a reply without calls.
type FollowUp string

// The reasons for a follow-up.
const (
	// FollowUpCut means that the reply stopped in the middle of its text.
	FollowUpCut FollowUp = "cut"
	// FollowUpThinking means that the reply reached the token limit before it had any text.
	FollowUpThinking FollowUp = "thinking"
	// FollowUpEmpty means that the reply ended without any text.
	FollowUpEmpty FollowUp = "empty"
	// FollowUpCallAsText means that the reply's text is a tool call that the server did not parse.
	FollowUpCallAsText FollowUp = "call_as_text"
	// FollowUpRetry means that the agent gave up, and that the run has since been retried.
	FollowUpRetry FollowUp = "retry"
)

// Event is one entry of a journal. Every event has the first four fields, and its
// Kind says which of the others it uses.
type Event struct {
	// Seq is the entry's position in the journal, from 1.
	Seq  int       `json:"seq,omitempty"`
	At   time.Time `json:"at"`
	Kind Kind      `json:"kind"`
	// Agent names a delegated child. It is empty for the run's own agent, and in the
	// events that concern the whole run.
	Agent string `json:"agent,omitempty"`

	Text string `json:"text,omitempty"`
	// Sender names the person who sent a message to the run.
	Sender   string    `json:"sender,omitempty"`
	Question *Question `json:"question,omitempty"`
	Answer   *Answer   `json:"answer,omitempty"`
	// Reminder marks a message that reminds the agent to end its run with a tool.
	Reminder bool `json:"reminder,omitempty"`
	// Objection marks a message that turns the agent's ending down, and sets it to work again.
	// It is the queue.Cause with which the run fails if the objection stands.
	Objection string `json:"objection,omitempty"`
	// Finding is a judge's: "done", "continue" or "impossible".
	Finding string `json:"finding,omitempty"`
	// Notice marks a message that came from the inbox or that a harness wrote, and not from a person. With
	// KindSandboxLost, it says that another agent of the run found the loss.
	Notice bool `json:"notice,omitempty"`
	// Turn marks a message that begins a chat's turn, with which the limits start anew.
	Turn bool `json:"turn,omitempty"`
	// FollowUp marks a message that drover sent because the last reply could not end the work.
	FollowUp FollowUp `json:"follow_up,omitempty"`
	// Today is the sentence that tells the agent the date. A message has it only when
	// the date has changed.
	Today string `json:"today,omitempty"`
	// Shared is how many bytes at the start of a system prompt are the same in other
	// runs, so that a provider can cache them.
	Shared int `json:"shared,omitempty"`
	// Warning is added to a result, and tells the model that it repeats itself.
	Warning string `json:"warning,omitempty"`
	// RunWarning marks a note whose text is also a warning in the run's outcome.
	RunWarning bool `json:"run_warning,omitempty"`
	// Window is how many tokens a server was seen to read of a longer conversation.
	Window int `json:"window,omitempty"`
	// Stage is "setup", "script", "harness", "check command" or "check". In a scenario it may also be "briefing" or
	// "collection", and is followed by the name of its part, as in "check of build".
	Stage string `json:"stage,omitempty"`
	// Tools names the tools that the agent is offered.
	Tools  []string `json:"tools,omitempty"`
	Reply  *Reply   `json:"reply,omitempty"`
	CallID string   `json:"call_id,omitempty"`
	// Failed says that a call or a stage failed. In a note with a Window, it says that
	// the reply to the shortened conversation was dropped.
	Failed bool `json:"failed,omitempty"`
	// Interrupted says that a call was stopped before it gave a result of its own.
	Interrupted bool `json:"interrupted,omitempty"`
	// Dir is the agent's working directory, if the call or the stage changed it.
	Dir string `json:"dir,omitempty"`
	// Ending is set if the call ended the run.
	Ending *Ending `json:"ending,omitempty"`
	// ChildSteps is how many steps the call's children took.
	ChildSteps int `json:"child_steps,omitempty"`
	// Kept is how many of the latest messages a compaction left as they were.
	Kept int `json:"kept,omitempty"`
	// Usage is what a model call cost that is not recorded as a Reply.
	Usage   Usage    `json:"usage,omitzero"`
	Attempt *Attempt `json:"attempt,omitempty"`
	Sandbox *Sandbox `json:"sandbox,omitempty"`
	// Restored says that the last sandbox has the files of the lost one's last checkpoint. Failed
	// then says that something was lost with it, and Stage names a set-up that has to run again.
	Restored   bool        `json:"restored,omitempty"`
	Covers     int         `json:"covers,omitempty"`
	Checkpoint *Checkpoint `json:"checkpoint,omitempty"`
	// LacksWork says that the restored files lack the changes of some calls.
	LacksWork bool `json:"lacks_work,omitempty"`
	// Repo is JSON that only workers read.
	Repo json.RawMessage `json:"repo,omitempty"`
	// Blobs are those that the run keeps from this event on, beside a checkpoint's layers.
	Blobs []string `json:"blobs,omitempty"`
	// Outcome is the JSON of a queue.Outcome.
	Outcome json.RawMessage `json:"outcome,omitempty"`
}

// Attempt is the part of a run that one worker does under one lease.
type Attempt struct {
	// Number counts the run's attempts, from 1.
	Number int    `json:"number"`
	Worker string `json:"worker"`
	// Reason is empty for the first attempt, and otherwise "takeover", "handback", "budget", "parked", "postponed", "answer", "retry", "follow_up" or [ChatResumed].
	Reason string `json:"reason,omitempty"`
	// Retries is how often the run has been retried, and FollowUps how often a message has opened it again.
	Retries   int `json:"retries,omitempty"`
	FollowUps int `json:"follow_ups,omitempty"`
	// Model is the provider's name and the model's, joined by a slash. A fallback may take
	// some of its steps: see [Usage].
	Model string `json:"model,omitempty"`
	// Scripted says that a file of steps gives the replies, in place of a model.
	Scripted bool `json:"scripted,omitempty"`
}

// ChatResumed is the Reason of an attempt that goes on with a chat which had ended.
const ChatResumed = "resume"

// Reopenings counts the times that the run was opened after it had ended. When it rises, the limits start anew.
func (a Attempt) Reopenings() int { return a.Retries + a.FollowUps }

// Sandbox tells a later attempt how to find the run's sandbox.
type Sandbox struct {
	Backend string `json:"backend"`
	// Handle has a meaning only for that backend.
	Handle string `json:"handle"`
	// Warning becomes part of the run's outcome.
	Warning string `json:"warning,omitempty"`
	// Host is that of the worker that opened it.
	Host string `json:"host,omitempty"`
	// ImageDigest names the content of its image, where the backend can tell.
	ImageDigest string `json:"image_digest,omitempty"`
	// Kept says that checkpoints are taken of its files.
	Kept bool `json:"kept,omitempty"`
	// Filling says that it is of no use until a checkpoint follows, since its files are still being written.
	Filling bool `json:"filling,omitempty"`
}

// Checkpoint is what a new sandbox needs in order to stand in for the run's last one.
type Checkpoint struct {
	// Layers name the blobs that hold the files.
	Layers []string `json:"layers,omitempty"`
	Files  int      `json:"files"`
	Bytes  int64    `json:"bytes"`
	// LeftOut names the first few files that hold a secret or could not be read.
	LeftOut []string `json:"left_out,omitempty"`
	// WorkDir is where the sandbox's shells started.
	WorkDir string `json:"work_dir"`
	// Variables are those that the run's own agent has exported, but for secrets.
	Variables map[string]string `json:"variables,omitempty"`
	// Processes are the commands that were running in the background.
	Processes []string `json:"processes,omitempty"`
}

// Ending is what an agent's work ended with.
type Ending struct {
	Output string `json:"output,omitempty"`
	// Verdict is for the run's source to act on, such as a Kanban card's new state.
	Verdict json.RawMessage `json:"verdict,omitempty"`
	// Unfinished says that the ending does not claim that the work is done, as when a card is
	// blocked. The work is then not checked, and its commits are kept but not pushed.
	Unfinished bool `json:"unfinished,omitempty"`
}

// KeptBlobs returns all the blobs that a run needs for this event.
func (e Event) KeptBlobs() []string {
	if e.Checkpoint != nil {
		return e.Checkpoint.Layers
	}
	return e.Blobs
}

// ModelText returns the text of a message or a result as the model gets it: with
// the new date before a message, and the warning in a result. A result that is a
// JSON object stays one.
func (e Event) ModelText() string {
	if e.Kind == KindUser && e.Today != "" {
		return "[" + e.Today + "]\n\n" + e.Text
	}
	if e.Warning == "" {
		return e.Text
	}
	fields, isObject := strings.CutSuffix(e.Text, "}")
	if !isObject || fields == "{" {
		return e.Text + "\n\n[" + e.Warning + "]"
	}
	warning, _ := json.Marshal(e.Warning) // A string always encodes.
	return fields + `,"loop_warning":` + string(warning) + "}"
}
