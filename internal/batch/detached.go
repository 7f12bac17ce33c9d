package batch

import (
	"context"
	"crypto/sha256"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/drover-fleet/drover/internal/batch/protocol"
	"github.com/drover-fleet/drover/internal/batch/results"
	"github.com/drover-fleet/drover/internal/store/lua"
	"github.com/drover-fleet/drover/internal/store/wake"
	"github.com/drover-fleet/drover/internal/text/plainjson"
	"github.com/drover-fleet/drover/internal/text/randid"
)

//go:embed lua
var luaFiles embed.FS

var (
	script         = lua.Folder(luaFiles, "prelude")
	handoverScript = script("handover")
	claimScript    = script("claim")
	renewScript    = script("renew")
	addScript      = script("add")
	finishScript   = script("finish")
)

// openChannel announces a batch that has no driver.
const openChannel = "drover:batches-open"

func resultsKey(id string) string { return "drover:batch-results:" + id }

// renewFilesEvery is how often a driver renews the life of its batch's files.
const renewFilesEvery = 24 * time.Hour

var (
	// ErrRunning means that a batch cannot be handed over, since the fleet is at work on it.
	ErrRunning   = errors.New("the fleet is already running the batch")
	errLeaseLost = errors.New("another worker has taken the batch over")
)

// keep is how long the results of a detached batch outlast it. They are nowhere else, so it is never under a week.
func (s *Store) keep() time.Duration { return max(s.retention, fileTTL) }

// DetachBatch has the fleet's workers run a batch, whose files it has. It is safe to repeat.
func (s *Store) DetachBatch(ctx context.Context, id string, h protocol.Handover) error {
	if err := s.runs.AllowFeatures(ctx, []string{"detached batches"}); err != nil {
		return err
	}
	h.Record.ID = id
	record, err := json.Marshal(h.Record)
	if err != nil {
		return err
	}
	s.prune(ctx)
	opened, err := handoverScript.Run(ctx, s.redis, id, h.Record.Handover, strings.Join(h.Files, ","), record, h.Record.CreatedAt.UnixMicro()).Bool()
	if err == nil && !opened {
		return fmt.Errorf("%w %s: follow it with 'drover batch attach %[2]s'", ErrRunning, id)
	}
	return err
}

// listed is an item of a batch's list of results. The file has its whole entry.
type listed struct {
	File string `json:"file"`
	// Result has only what a summary needs.
	Result results.Result `json:"result"`
}

// BatchResults returns the next of a detached batch's trials after that many, in the order that they ended.
func (s *Store) BatchResults(ctx context.Context, id string, after int) (p protocol.Progress, err error) {
	const mostTrials, enoughBytes = 200, 8 << 20
	p.Trials = []results.Entry{}
	if p.Batch, err = s.Batch(ctx, id); err != nil {
		return p, err
	}
	items, err := s.listResults(ctx, id, after, mostTrials)
	if err != nil {
		return p, err
	}
	for size := 0; len(p.Trials) < len(items) && size < enoughBytes; {
		var e results.Entry
		data, err := s.runs.Files().Read(ctx, items[len(p.Trials)].File)
		if err == nil {
			err = json.Unmarshal(data, &e)
		}
		if err != nil {
			return p, fmt.Errorf("read a trial of %s: %w", id, err)
		}
		p.Trials, size = append(p.Trials, e), size+len(data)
	}
	total, err := s.redis.LLen(ctx, resultsKey(id)).Result()
	p.Total = int(total)
	return p, err
}

func (s *Store) listResults(ctx context.Context, id string, after, most int) ([]listed, error) {
	texts, err := s.redis.LRange(ctx, resultsKey(id), int64(after), int64(after+most-1)).Result()
	items := make([]listed, len(texts))
	for i, text := range texts {
		err = errors.Join(err, json.Unmarshal([]byte(text), &items[i]))
	}
	if err != nil {
		return nil, fmt.Errorf("list the results of %s: %w", id, err)
	}
	return items, nil
}

// A lease is the right to work on a detached batch. Each write checks its token.
type lease struct {
	store        *Store
	batch, token string
	// files are the hashes of the handover's.
	files []string
}

// claim takes a batch without a driver: that one, or any if the id is empty. If there
// is none, it returns how long it is until one may be.
func (s *Store) claim(ctx context.Context, id string, length time.Duration) (*lease, time.Duration, error) {
	token := randid.Base32(16)
	reply, err := claimScript.Run(ctx, s.redis, id, token, length.Milliseconds()).StringSlice()
	switch len(reply) {
	case 2:
		return &lease{s, reply[0], token, strings.Split(reply[1], ",")}, 0, nil
	case 1:
		left, err := strconv.Atoi(reply[0])
		return nil, time.Duration(left) * time.Millisecond, err
	}
	return nil, wake.Idle, err
}

func (l *lease) call(ctx context.Context, script lua.Script, args ...any) (any, error) {
	reply, err := script.Run(ctx, l.store.redis, append([]any{l.batch, l.token}, args...)...).Result()
	if errors.Is(err, redis.Nil) {
		return nil, errLeaseLost
	}
	return reply, err
}

// renew stores the record if there is one, and returns ErrStopped if the batch is cancelled. A length of zero gives the lease up.
func (l *lease) renew(ctx context.Context, length time.Duration, r *protocol.Record) (err error) {
	var record []byte
	if r != nil {
		if record, err = json.Marshal(r); err != nil {
			return err
		}
	}
	word, err := l.call(ctx, renewScript, length.Milliseconds(), record)
	if word == stopWord {
		return ErrStopped
	}
	return err
}

func (l *lease) add(ctx context.Context, e results.Entry) error {
	whole, err := plainjson.Marshal(e)
	if err != nil {
		return err
	}
	// The name is outside those of blobName, which a cancellation removes.
	item := listed{File: fmt.Sprintf("%s-result:%x", l.batch, sha256.Sum256(whole)), Result: e.Result.Brief()}
	encoded, err := json.Marshal(item)
	if err != nil {
		return err
	}
	excerpt, err := plainjson.Marshal(e.Result.Excerpt())
	if err != nil {
		return err
	}
	if err := l.store.runs.Files().Write(ctx, item.File, whole, l.fileLife()); err != nil {
		return err
	}
	_, err = l.call(ctx, addScript, fmt.Sprintf("%d %s", e.Result.Sample, e.Result.ID), encoded, letterOf(e.Result.Status), excerpt)
	return err
}

func (l *lease) fileLife() time.Duration { return l.store.keep() + renewFilesEvery }

// eachResult passes the finished trials to see, in brief.
func (l *lease) eachResult(ctx context.Context, see func(listed) error) error {
	const atOnce = 1000
	for after := 0; ; after += atOnce {
		items, err := l.store.listResults(ctx, l.batch, after, atOnce)
		if err != nil || len(items) == 0 {
			return err
		}
		for _, item := range items {
			if err := see(item); err != nil {
				return err
			}
		}
	}
}

func (l *lease) renewFiles(ctx context.Context) error {
	renew := func(name string) error {
		_, err := l.store.runs.Files().Renew(ctx, name, l.fileLife())
		return err
	}
	for _, hash := range l.files {
		if err := renew(blobName(l.batch, hash)); err != nil {
			return err
		}
	}
	return l.eachResult(ctx, func(item listed) error { return renew(item.File) })
}

// finish closes the batch. stopped is why trials are left, or nil.
func (l *lease) finish(ctx context.Context, r protocol.Record, stopped error) error {
	if stopped != nil {
		r.Error = stopped.Error()
	}
	record, err := json.Marshal(r)
	if err != nil {
		return err
	}
	// The lease is checked first, so that only its holder ends the trials.
	if err := l.renew(ctx, time.Minute, nil); err != nil && !errors.Is(err, ErrStopped) {
		return err
	}
	if EndsOpenTrials(stopped) {
		if err := l.store.CancelTrials(ctx, l.batch); err != nil {
			return err
		}
	}
	if _, err := l.call(ctx, finishScript, record, l.store.keep().Milliseconds()); err != nil {
		return err
	}
	for _, hash := range l.files {
		_ = l.store.RemoveBatchFile(ctx, l.batch, hash) // If this fails, the file expires.
	}
	return nil
}

// cancelIfUndriven ends a detached batch that has no driver to hear that it should stop.
func (s *Store) cancelIfUndriven(ctx context.Context, r protocol.Record) error {
	l, _, err := s.claim(ctx, r.ID, heartbeatTTL)
	if l == nil {
		return err
	}
	// The record may be behind the results, if a driver died.
	var totals results.Totals
	err = l.eachResult(ctx, func(item listed) error {
		totals.Add(item.Result)
		return nil
	})
	if err != nil {
		return err
	}
	r.Summary = totals.Summary(r.Manifest)
	return l.finish(ctx, r, ErrStopped)
}
