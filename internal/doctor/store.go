package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"go.uber.org/zap"

	"github.com/drover-fleet/drover/client"
	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/internal/store/embedded/keeper"
	"github.com/drover-fleet/drover/internal/text/display"
	"github.com/drover-fleet/drover/internal/wiring"
	"github.com/drover-fleet/drover/queue"
	"github.com/drover-fleet/drover/scheduler"
)

const oldestRedis = 7

func (d *doctor) checkStore(ctx context.Context) []Finding {
	if d.settings.Server.URL != "" && d.settings.Redis.URL == "" {
		return nil
	}
	s, err := d.OpenStore(ctx, wiring.AnyStore, zap.NewNop())
	if err != nil {
		return found(Failed, err.Error(), "set DROVER_REDIS_URL to a Redis that answers, or leave it unset for the embedded store")
	}
	defer s.Close()
	findings := checkRedis(ctx, s)
	for _, f := range checkFleet(ctx, s) {
		f.Check = "fleet"
		findings = append(findings, f)
	}
	for _, f := range d.checkBlobs(ctx, s) {
		f.Check = "blobs"
		findings = append(findings, f)
	}
	return findings
}

func checkRedis(ctx context.Context, s *wiring.Store) []Finding {
	if s.Embedded != nil && !s.Embedded.Durable() {
		return found(Warning, "the store is in memory, so nothing outlasts its process",
			"leave out --ephemeral, and install Redis if need be: "+keeper.InstallCommand())
	}
	server := s.Redis().InfoMap(ctx, "server").Val()["Server"]
	name := "Redis " + cmp.Or(server["redis_version"], "of an unknown version")
	if valkey := server["valkey_version"]; valkey != "" {
		name = "Valkey " + valkey
	}
	if s.Embedded != nil {
		name += ", embedded,"
	}
	findings := found(OK, name+" answers", "")
	major, _, _ := strings.Cut(server["redis_version"], ".")
	if version, err := strconv.Atoi(major); err == nil && version < oldestRedis {
		findings = found(Failed, name+" is too old", fmt.Sprintf("use Redis %d or later, or Valkey", oldestRedis))
	}
	if err := s.CheckAccess(ctx); err != nil {
		findings = append(findings, withFix(Failed, err.Error()))
	}
	if err := s.CheckRoom(ctx); err != nil {
		findings = append(findings, withFix(Failed, err.Error()))
	}
	for _, risk := range s.Risks(ctx) {
		findings = append(findings, withFix(Warning, risk))
	}
	// A hosted Redis may refuse CONFIG, which leaves these empty.
	if set := s.Redis().ConfigGet(ctx, "append*").Val(); set["appendonly"] == "yes" && set["appendfsync"] != "always" {
		findings = append(findings, Finding{Status: Warning, Fix: "set appendfsync always",
			Detail: "Redis has appendfsync " + set["appendfsync"] + ", so a crash of its machine loses the latest steps"})
	}
	return findings
}

// withFix makes a finding of a message whose fix follows its last colon and space.
func withFix(status Status, message string) Finding {
	at := strings.LastIndex(message, ": ")
	if at < 0 {
		return Finding{Status: status, Detail: message}
	}
	return Finding{Status: status, Detail: message[:at], Fix: message[at+2:]}
}

func checkFleet(ctx context.Context, s *wiring.Store) (findings []Finding) {
	census, censusErr := s.Census(ctx)
	schedulers, err := scheduler.Alive(ctx, s.Store)
	if err := cmp.Or(censusErr, err); errors.Is(err, queue.ErrFull) {
		return []Finding{withFix(Failed, err.Error())}
	} else if err != nil {
		return found(Failed, err.Error(), "let drover's Redis user run scripts, and use the keys drover:* and asynq:*")
	}
	// Until the store is upgraded, only the first release's processes list themselves.
	if migrated, err := s.IsMigrated(ctx); err == nil && !migrated && len(census.Workers)+schedulers > 0 {
		findings = found(Warning, "the first release still works on this store, so newer workers and schedulers wait, and are not counted below",
			"stop its workers and schedulers, or wait for a rolling update to end them")
	}
	if workers := len(census.Workers); workers > 0 {
		findings = append(findings, Finding{Status: OK, Detail: display.Count(workers, "worker") + " alive"})
	} else {
		findings = append(findings, Finding{Status: Warning, Detail: "no worker is alive, so runs that are left to the fleet wait", Fix: "start 'drover up' or 'drover worker'"})
	}
	if schedulers > 0 {
		findings = append(findings, Finding{Status: OK, Detail: display.Count(schedulers, "scheduler") + " alive"})
	} else {
		findings = append(findings, Finding{Status: Warning, Detail: "no scheduler is alive, so no cron job or card starts", Fix: "start 'drover up' or 'drover scheduler'"})
	}
	if census.OverDailyBudget > 0 {
		findings = append(findings, Finding{Status: Warning,
			Detail: "the daily budget is spent, which holds back " + display.Count(census.OverDailyBudget, "run"),
			Fix:    "wait for 00:00 UTC, or raise budget.daily_usd or budget.daily_tokens and restart the workers"})
	}
	if census.Unsupported > 0 {
		findings = append(findings, Finding{Status: Warning,
			Detail: "a worker lacks a feature that is required by " + display.Count(census.Unsupported, "waiting run"),
			Fix:    "upgrade the workers; 'drover runs show' names each run's feature"})
	}
	return slices.Concat(findings, checkTrouble(census.Workers, census.Outages, census.WaitingForFitWorker), checkQueues(census.Queues))
}

// checkQueues finds the queues that have runs and no worker.
func checkQueues(queues []queue.Backlog) (findings []Finding) {
	for _, b := range queues {
		f := Finding{Status: Failed, Detail: fmt.Sprintf("no worker serves the queue %s, which has %s", b.Queue, display.Count(b.Depth, "run"))}
		switch {
		case b.Workers > 0:
			continue
		case strings.HasPrefix(b.Queue, "batch_"):
			f.Status, f.Fix = Warning, "resume that batch with the command that began it, or end it with 'drover batch cancel'"
		case fleet.SharedQueue(b.Queue) != b.Queue:
			f.Status, f.Fix = Warning, "start a worker of the default queue, which adopts them"
		case queue.CheckQueueName(b.Queue) != nil:
			f.Fix = "that name is reserved: cancel each run, and go on with 'drover runs retry ID --queue NAME'"
		default:
			f.Fix = "start 'drover worker --queues " + b.Queue + "'"
		}
		findings = append(findings, f)
	}
	return findings
}

func (d *doctor) checkServer(ctx context.Context) []Finding {
	if d.settings.Server.URL == "" {
		return nil
	}
	const fix = "set DROVER_URL and DROVER_API_TOKEN to those of a running server"
	server, err := d.Client(nil)
	if err != nil {
		return found(Failed, err.Error(), fix)
	}
	defer server.Close()
	members, err := server.Members(ctx)
	if err != nil {
		return found(Failed, err.Error(), fix)
	}
	workers := len(client.WithRole(members, client.RoleWorker))
	findings := found(OK, "the server takes the token, and its fleet has "+display.Count(workers, "worker"), "")
	if workers == 0 {
		findings = found(Warning, "the server takes the token, but its fleet has no worker", "start 'drover worker' on a machine of the fleet")
	}
	overview, err := server.Overview(ctx)
	if err != nil {
		return append(findings, Finding{Status: Warning, Detail: err.Error(), Fix: "run 'drover doctor' on a machine of the fleet to check its queues"})
	}
	var described []queue.Worker
	for _, w := range client.WithRole(members, client.RoleWorker) {
		described = append(described, w.Worker)
	}
	return slices.Concat(findings, checkTrouble(described, overview.Outages, overview.WaitingForFitWorker), checkQueues(overview.Queues))
}
