package queue

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"

	"github.com/drover-fleet/drover/blob"
)

const (
	parallelCopies = 4
	// A move catches up with a fleet in rounds. After this many, or once they stop getting
	// shorter, new blobs wait for the switch.
	freeMoveRounds = 5
	// moveHold is how long they go on waiting for a move that has died.
	moveHold = 30 * time.Second
)

var errMoveSuperseded = errors.New("another move has taken over")

// BlobMove is a move's request.
type BlobMove struct {
	// URL is the new blob store, as in [BlobConfig].
	URL string
	// SourceLost says that the present store is gone for good. The blobs that cannot be read are then left behind.
	SourceLost bool
}

// BlobsMoved is what a move did.
type BlobsMoved struct {
	// From is empty for Redis.
	From string `json:"from"`
	URL  string `json:"url"`
	// Blobs and Bytes count what was verified in the new store, with what an earlier try had copied.
	Blobs int   `json:"blobs"`
	Bytes int64 `json:"bytes"`
	// Lost counts the blobs that were missing or damaged in the old store.
	Lost int `json:"lost"`
}

// Move copies the blobs to another store, reads each back, and then has every process use
// that store. Processes may write meanwhile. Until the switch the old store stays in use,
// so Move is safe to interrupt and to repeat.
//
// Afterwards it clears Redis of blobs, of the files that jobs name, and of finished journals.
// An old folder or bucket is left as it is.
func (b *Blobs) Move(ctx context.Context, request BlobMove) (BlobsMoved, error) {
	at, err := b.location(ctx)
	if err != nil {
		return BlobsMoved{}, err
	}
	target, err := b.open(request.URL)
	if err != nil {
		return BlobsMoved{}, err
	}
	m := &mover{Blobs: b, request: request, target: target, seen: map[string]bool{}, result: BlobsMoved{From: at.url, URL: request.URL}}
	done := false
	if at.url == request.URL {
		done, err = hasMarker(ctx, target, at.id)
		err = describeAccess(request.URL, err)
	}
	if err == nil && !done {
		err = m.move(ctx, at)
	}
	if err == nil {
		err = b.clearRedis(ctx)
	}
	return m.result, err
}

// mover is one Move under way.
type mover struct {
	*Blobs
	request BlobMove
	target  blob.Store
	to      blobPlace
	// The old store is opened only if the new one lacks a blob, since the user may have copied all by hand.
	from func() (blobPlace, error)

	counting sync.Mutex
	seen     map[string]bool
	result   BlobsMoved
}

func (m *mover) move(ctx context.Context, at blobLocation) error {
	id, err := m.start(ctx)
	if err != nil {
		return err
	}
	m.to = blobPlace{ownBlobs{m.target, m.store.ID()}, blobLocation{id, m.request.URL}}
	m.from = sync.OnceValues(func() (blobPlace, error) { return m.find(ctx, at) })
	names, err := m.names(ctx)
	for round := 0; err == nil; round++ {
		if err := m.copyAll(ctx, names); err != nil {
			return err
		}
		most := len(names) / 2
		if round >= freeMoveRounds {
			most = 0
		}
		verdict, switchErr := m.moveStep(ctx, "switch", id, m.request.URL, at.id, most, moveHold.Microseconds())
		if switchErr != nil || verdict == "ok" {
			return switchErr
		}
		names, err = m.store.redis.SMembers(ctx, blobsPrefix+"move:new").Result()
	}
	return err
}

// start returns the id of the new store's marker. That of an earlier try counts, if the store has it.
func (m *mover) start(ctx context.Context) (id string, err error) {
	id, err = m.store.redis.HGet(ctx, blobsPrefix+"move", "id").Result()
	if err != nil && !errors.Is(err, redis.Nil) {
		return "", fmt.Errorf("look for an earlier move: %w", err)
	}
	marked, err := hasMarker(ctx, m.target, id)
	if err != nil {
		return "", describeAccess(m.request.URL, err)
	}
	if !marked {
		id, err = writeMarker(ctx, m.target, m.request.URL)
	}
	if err == nil {
		_, err = m.moveStep(ctx, "start", id)
	}
	return id, err
}

func (m *mover) moveStep(ctx context.Context, args ...any) (verdict string, err error) {
	verdict, err = m.store.call(ctx, blobMoveScript, args...).Text()
	if verdict == "superseded" {
		err = errMoveSuperseded
	}
	return verdict, err
}

func (m *mover) copyAll(ctx context.Context, names []string) error {
	copies, ctx := errgroup.WithContext(ctx)
	copies.SetLimit(parallelCopies)
	for _, name := range names {
		copies.Go(func() error {
			if err := m.copyOne(ctx, name); err != nil {
				return err
			}
			_, err := m.moveStep(ctx, "copied", m.to.id, name, moveHold.Microseconds())
			return err
		})
	}
	return copies.Wait()
}

// copyOne returns nil also for a blob that was deleted meanwhile, or that is lost.
func (m *mover) copyOne(ctx context.Context, name string) error {
	sum, err := m.sumOf(ctx, name)
	if errors.Is(err, blob.ErrNotFound) {
		return nil
	}
	if err != nil {
		return err
	}
	err = verifyBlob(ctx, m.to, name, sum)
	if isLost(err) {
		err = m.fetch(ctx, name, sum)
	}
	if err != nil && !isLost(err) {
		return fmt.Errorf("copy the blob %s: %w", name, err)
	}
	if _, deleted := m.sumOf(ctx, name); !errors.Is(deleted, blob.ErrNotFound) {
		m.count(name, sum, err != nil)
	}
	return nil
}

func (m *mover) fetch(ctx context.Context, name string, sum blobSum) error {
	from, err := m.from()
	if err != nil && m.request.SourceLost && ctx.Err() == nil {
		return blob.ErrNotFound
	}
	if err != nil {
		return err
	}
	err = copyBlob(ctx, from, m.to, name, sum)
	if errors.Is(err, blob.ErrNotFound) && !m.request.SourceLost {
		// A disk that was unmounted during the move must not pass for one whose blobs are lost.
		if _, away := m.find(ctx, from.blobLocation); away != nil {
			return away
		}
	}
	return err
}

func (m *mover) count(name string, sum blobSum, lost bool) {
	m.counting.Lock()
	defer m.counting.Unlock()
	switch {
	case m.seen[name]:
	case lost:
		m.result.Lost++
	default:
		m.result.Blobs++
		m.result.Bytes += sum.size
	}
	m.seen[name] = true
}

// copyBlob copies a blob and reads it back. If it returns a blob as lost, that is the old store's fault.
func copyBlob(ctx context.Context, from, to blobPlace, name string, sum blobSum) error {
	content, err := from.Get(ctx, name)
	if err != nil {
		return err
	}
	defer content.Close()
	if err := to.Put(ctx, name, verified(content, name, sum)); err != nil {
		return err
	}
	err = verifyBlob(ctx, to, name, sum)
	if isLost(err) {
		return fmt.Errorf("%s does not return what it was given: %s", to.url, err.Error())
	}
	return err
}

func verifyBlob(ctx context.Context, place blobPlace, name string, sum blobSum) error {
	content, err := place.Get(ctx, name)
	if err != nil {
		return err
	}
	defer content.Close()
	_, err = io.Copy(io.Discard, verified(content, name, sum))
	return err
}

// names lists the blobs. It is quick, so a fleet that goes on adding blobs cannot keep it from ending.
func (b *Blobs) names(ctx context.Context) (names []string, err error) {
	err = b.store.eachField(ctx, blobsPrefix+"owners", "", func(page []string) error {
		names = append(names, page...)
		return nil
	})
	slices.Sort(names)
	return slices.Compact(names), err
}

// eachField visits the fields of a hash that match a pattern, a page at a time.
func (s *Store) eachField(ctx context.Context, key, pattern string, visit func(fields []string) error) error {
	for cursor := uint64(0); ; {
		pairs, next, err := s.redis.HScan(ctx, key, cursor, pattern, 1000).Result()
		if err != nil {
			return fmt.Errorf("list the blobs: %w", err)
		}
		var fields []string
		for pair := range slices.Chunk(pairs, 2) {
			fields = append(fields, pair[0])
		}
		if err := visit(fields); err != nil || next == 0 {
			return err
		}
		cursor = next
	}
}

// clearRedis takes out of Redis what belongs in the blob store that is now in use.
func (b *Blobs) clearRedis(ctx context.Context) error {
	names, err := b.redisContent().Names(ctx)
	if err != nil {
		return err
	}
	for _, name := range names {
		uploading, err := b.store.call(ctx, blobMoveScript, "is_uploading", name).Bool()
		if err == nil && !uploading {
			err = b.redisContent().Delete(ctx, name)
		}
		if err != nil {
			return fmt.Errorf("delete a moved blob from Redis: %w", err)
		}
	}
	migrated, err := b.store.IsMigrated(ctx)
	if err != nil || !migrated {
		return err
	}
	if err := b.store.Files().offloadAll(ctx); err != nil {
		return err
	}
	return b.tidy(ctx, ctx, archiveUnlessInRedis, 0)
}
