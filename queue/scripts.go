package queue

import (
	"embed"

	"github.com/drover-fleet/drover/internal/store/lua"
)

// prefix starts every key and channel of ours. asynq's own start with "asynq:".
const prefix = "drover:"

func runKey(id string) string     { return prefix + "run:" + id }
func journalKey(id string) string { return prefix + "journal:" + id }

func (s *Store) channel(name string) string     { return lua.Channel(s.redis, prefix+name) }
func (s *Store) runChannel(id string) string    { return s.channel("run:" + id) }
func (s *Store) queueChannel(q string) string   { return s.channel("queue:" + q) }
func (s *Store) workerChannel(id string) string { return s.channel("worker:" + id) }

//go:embed lua
var luaFiles embed.FS

var script = lua.Folder(luaFiles, "shared/owners", "prelude", "budget", "features", "trouble", "hosts")

var (
	accessScript       = script("access")
	accountScript      = script("account")
	appendScript       = script("append")
	cancelScript       = script("cancel")
	candidatesScript   = script("candidates")
	censusScript       = script("census")
	claimScript        = script("claim")
	closeAccountScript = script("close_account")
	confirmScript      = script("confirm")
	dropScript         = script("drop")
	expireScript       = script("expire")
	filesScript        = script("files")
	finishScript       = lua.Folder(luaFiles, "shared/owners", "prelude", "features", "mail")("finish")
	indexScript        = script("index")
	journalScript      = script("journal")
	migrateScript      = script("migrate")
	moveScript         = script("move")
	parkScript         = script("park")
	placeScript        = script("place")
	reapScript         = script("reap")
	releaseScript      = script("release")
	removeScript       = script("remove")
	renewScript        = script("renew")
	retryScript        = script("retry")
	settledScript      = script("settled")
	spentScript        = script("spent")
	stoppedScript      = script("stopped")
	submitScript       = script("submit")
	waitingScript      = script("waiting")
	workersScript      = script("workers")
)

// These scripts have several steps: see steps.lua.
var (
	stepScript         = lua.Folder(luaFiles, "shared/owners", "prelude", "budget", "features", "trouble", "steps")
	outageScript       = stepScript("outage")
	personScript       = lua.Folder(luaFiles, "shared/owners", "prelude", "features", "mail", "steps")("person")
	sharedBudgetScript = stepScript("shared_budget")

	blobStepScript = lua.Folder(luaFiles, "shared/owners", "prelude", "shared/files", "steps", "blob_prelude")
	blobScript     = blobStepScript("blob")
	blobMoveScript = blobStepScript("blob_move")
	fileScript     = blobStepScript("file")
)
