package fleet

import (
	"context"
	"strings"
	"time"

	"github.com/drover-fleet/drover/client"
	"github.com/drover-fleet/drover/internal/api/actor"
	"github.com/drover-fleet/drover/internal/api/warning"
	"github.com/drover-fleet/drover/internal/store/audit"
	"github.com/drover-fleet/drover/queue"
)

// recordTimeout bounds the writing of an entry, which goes on when its caller has left.
const recordTimeout = 5 * time.Second

// actorOf returns who asks. A context that names no one is this process's user's, who has the store and so may do everything.
func (l *Local) actorOf(ctx context.Context) actor.Actor {
	if a, named := actor.From(ctx); named {
		return a
	}
	return actor.Actor{Name: l.cfg.User, Role: actor.Admin}
}

// creator returns the creator of the work that is asked for in this context.
func (l *Local) creator(ctx context.Context) queue.Creator { return queue.CreatorOf(l.actorOf(ctx)) }

// Record adds a change that has been made to the audit log. If that fails, the change stands, with a warning.
func (l *Local) Record(ctx context.Context, action, target string, detail ...string) {
	who := l.actorOf(ctx)
	writing, cancel := context.WithTimeout(context.WithoutCancel(ctx), recordTimeout)
	defer cancel()
	entry := audit.Entry{Who: who.Name, Run: who.Run, Action: action, Target: target, Detail: strings.Join(detail, ", ")}
	if err := l.audit.Add(writing, entry); err != nil {
		warning.Sendf(ctx, "the change is made, but the audit log lacks it (%s %s): %v", action, target, err)
	}
}

// record is Record for a change that has ended with err, which it returns. One that failed is not recorded.
func (l *Local) record(ctx context.Context, err error, action, target string, detail ...string) error {
	if err == nil {
		l.Record(ctx, action, target, detail...)
	}
	return err
}

// Audit returns a page of changes, the newest first.
func (l *Local) Audit(ctx context.Context, q client.AuditQuery) (entries []client.AuditEntry, next string, err error) {
	since, err := parseSince(q.Since)
	if err != nil {
		return nil, "", err
	}
	return l.audit.Page(ctx, since, q.Cursor, q.Size())
}
