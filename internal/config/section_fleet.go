package config

import (
	"errors"
	"strconv"
	"strings"
	"time"
)

// Redis says where the fleet's state is kept.
type Redis struct {
	URL string `yaml:"url" secret:"password" as:"url" schemes:"redis,rediss,unix" help:"The fleet's Redis or Valkey. Unset: the embedded store."`
}

// Blobs says where runs' files, attachments and finished journals are kept.
type Blobs struct {
	URL        string `yaml:"url" as:"url" schemes:"file,s3" help:"The blob store: file:///PATH, or s3://BUCKET/PREFIX with an optional ?endpoint=URL. Unset: the one that the fleet has, which at first is its Redis, or the home for the embedded store."`
	RedisMaxMB int    `yaml:"redis_max_mb" default:"256" min:"1" help:"How much of Redis the blobs may take while they are there, and at most a quarter of its maxmemory."`
}

// Worker says which runs a worker takes, and how long their leases last.
type Worker struct {
	Concurrency  int           `yaml:"concurrency" env:"DROVER_CONCURRENCY" default:"32" min:"1" help:"Runs that one worker holds at once."`
	Queues       []Queue       `yaml:"queues" default:"default:4,cron:4,kanban:3,batch:1" min:"1" help:"The queues it serves, each as name or name:weight."`
	Backends     []string      `yaml:"backends" as:"name" help:"The backends that its jobs may use. Unset: all."`
	Toolsets     []string      `yaml:"toolsets" as:"name" help:"The toolsets that its jobs may use, with those that they include. Unset: all."`
	Lease        time.Duration `yaml:"lease" default:"5s" min:"500ms" help:"How long a silent worker keeps a run before another takes it over."`
	DrainTimeout time.Duration `yaml:"drain_timeout" default:"25s" help:"How long a stopping worker waits for its runs."`
}

// Queue is a queue that a worker serves, with its share of the worker.
type Queue struct {
	Name   string
	Weight int
}

// UnmarshalText reads "name" or "name:weight".
func (q *Queue) UnmarshalText(text []byte) error {
	name, weight, weighted := strings.Cut(string(text), ":")
	if !weighted {
		weight = "1"
	}
	q.Name = strings.TrimSpace(name)
	q.Weight, _ = strconv.Atoi(strings.TrimSpace(weight))
	if q.Name == "" || strings.ContainsAny(q.Name, " \t\n;=") || q.Weight < 1 || q.Weight > 1000 {
		return errors.New("name or name:weight, with a weight from 1 to 1000")
	}
	return nil
}

func (q Queue) String() string { return q.Name + ":" + strconv.Itoa(q.Weight) }

// Monitor says how a worker or scheduler that runs by itself can be watched.
type Monitor struct {
	Listen string `yaml:"listen" help:"Where drover worker and drover scheduler serve /healthz, /readyz and /metrics, such as :7421. Unset: nowhere."`
}

// Runs says how long runs wait, and how long they are kept.
type Runs struct {
	Patience  time.Duration `yaml:"patience" default:"12h" min:"0s" help:"How long a run waits, with no progress, for a model that is down or for a fit worker. A command that waits for its runs has none unless this is set."`
	Retention time.Duration `yaml:"retention" default:"7d" min:"1s" help:"How long a finished run and its journal are kept."`
}

// Audit says how long changes are remembered.
type Audit struct {
	Retention time.Duration `yaml:"retention" default:"365d" min:"1d" help:"How long the audit log keeps a change. Give every server, worker and command that has Redis's address the same value."`
}

// Checkpoints says how much of a run's files is stored.
type Checkpoints struct {
	MaxMB int `yaml:"max_mb" default:"4096" min:"1" max:"1048576" help:"The most megabytes of files that a checkpoint holds. A run with more goes on without one, and says so."`
}

// Server says where the API and the dashboard are, and who may use them.
type Server struct {
	Listen    string `yaml:"listen" env:"DROVER_LISTEN" default:"127.0.0.1:7420" help:"The address of the API and the dashboard. Port 0 takes any free one."`
	URL       string `yaml:"url" env:"DROVER_URL" as:"url" schemes:"http,https" secret:"password" help:"Commands go through the server at this address, with the API token, and need no Redis."`
	PublicURL string `yaml:"public_url" as:"url" schemes:"http,https" help:"The dashboard's address as people reach it, for a webhook's address and the link in a delivered question. Unset: the address that it listens on."`
	Token     string `yaml:"token" env:"DROVER_API_TOKEN" secret:"true" help:"The token of a command that goes through a server. A server takes it as an admin's. Unset: one is made and kept in the home, in api-token."`
}

// Kanban says how cards are worked.
type Kanban struct {
	Board                   string        `yaml:"board" default:"default" as:"name" help:"The board of a command that names none."`
	MaxInProgress           int           `yaml:"max_in_progress" default:"0" min:"0" help:"Cards that run at once on one board; 0 is no cap."`
	MaxInProgressPerProfile int           `yaml:"max_in_progress_per_profile" default:"0" min:"0" help:"Cards of one assignee that run at once on one board; 0 is no cap."`
	FailureLimit            int           `yaml:"failure_limit" default:"2" min:"1" help:"Failed runs after which a card is blocked."`
	MaxCreated              int           `yaml:"max_created" default:"100" min:"0" help:"Cards that agents may make from one card or run of a person's, over all generations."`
	Retention               time.Duration `yaml:"retention" default:"30d" min:"1s" help:"How long an archived card and its attachments are kept."`
	ReviewDispatch          bool          `yaml:"review_dispatch" default:"true" help:"Have an agent review each card in review. If false, only people do."`
	MaxReviewRounds         int           `yaml:"max_review_rounds" default:"3" min:"1" help:"Times that a reviewer, or a failed landing, sends a card back. The last blocks it."`
	AutoDecompose           bool          `yaml:"auto_decompose" default:"false" help:"Decompose each card that a person makes in triage."`
	AutoPromoteChildren     bool          `yaml:"auto_promote_children" default:"true" help:"Start the parts of a decomposed card. If false, each is blocked until you unblock it."`
	OrchestratorProfile     string        `yaml:"orchestrator_profile" as:"name" help:"The profile that runs a decomposed card once its parts are done. Unset: its assignee."`
	DefaultAssignee         string        `yaml:"default_assignee" as:"name" help:"The profile of a part for which the model names none that exists. Unset: the decomposed card's assignee."`
}

// Target is a place that results are delivered to.
type Target struct {
	Type     string   `yaml:"type" oneof:"webhook,slack,discord,telegram,email" help:"The kind of target. Unset: the entry's name if that is a type, else webhook."`
	URL      string   `yaml:"url" secret:"true" as:"url" schemes:"http,https,smtp,smtps" help:"The webhook, the mail server, or the base of Telegram's API."`
	Secret   string   `yaml:"secret" secret:"true" help:"The key that a webhook's requests are signed with."`
	Token    string   `yaml:"token" secret:"true" help:"The Telegram bot's token, or that of a Slack bot which uploads files."`
	Chat     string   `yaml:"chat" help:"The Telegram chat's id or @channel, or the id of the Slack channel for files."`
	Thread   int      `yaml:"thread" help:"The topic in that chat."`
	Chats    []string `yaml:"chats" help:"Other Telegram chats that send_message may write to, each ID or ID:THREAD."`
	From     string   `yaml:"from" help:"The sender of e-mail."`
	To       []string `yaml:"to" help:"The recipients of e-mail."`
	Username string   `yaml:"username" help:"The account on the mail server."`
	Password string   `yaml:"password" secret:"true" help:"That account's password."`
}

// Log says what is logged to standard error.
type Log struct {
	Level  string `yaml:"level" default:"info" oneof:"debug,info,warn,error" help:"The least important messages to log."`
	Format string `yaml:"format" default:"auto" oneof:"auto,text,json" help:"auto is text on a terminal and JSON elsewhere."`
}
