package queue

import (
	"errors"
	"io"
	"strings"
	"testing"
	"testing/fstest"
	"testing/iotest"

	"github.com/drover-fleet/drover/blob"
	"github.com/drover-fleet/drover/internal/store/lua"
	"github.com/drover-fleet/drover/internal/testenv"
)

func putBlob(t *testing.T, s *Store, content string) string {
	t.Helper()
	return testenv.Must(s.Blobs().Put(t.Context(), strings.NewReader(content)))(t)
}

// expectBlobs collects, and then checks which of the blobs can still be read.
func expectBlobs(t *testing.T, s *Store, want map[string]bool) {
	t.Helper()
	check(t, s.Blobs().Collect(t.Context()), nil)
	for name, wanted := range want {
		content, err := s.Blobs().Get(t.Context(), name)
		if err == nil {
			_ = content.Close()
		}
		if wanted && err != nil || !wanted && !errors.Is(err, blob.ErrNotFound) {
			t.Fatalf("reading %s gave %v, and it should exist: %t", name, err, wanted)
		}
	}
}

// withPrelude runs Lua that calls the prelude's functions.
func withPrelude(t *testing.T, s *Store, code string, args ...any) any {
	t.Helper()
	files := fstest.MapFS{
		"lua/prelude.lua": {Data: testenv.Must(luaFiles.ReadFile("lua/prelude.lua"))(t)}, "lua/code.lua": {Data: []byte(code + "\nreturn 0")},
	}
	return testenv.Must(lua.Folder(files, "shared/owners", "prelude")("code").Run(t.Context(), s.redis, args...).Result())(t)
}

// ageUnkeptBlobs makes the time of each blob without an owner run out.
func ageUnkeptBlobs(t *testing.T, s *Store) {
	t.Helper()
	for _, name := range testenv.Must(s.redis.ZRange(t.Context(), prefix+"blobs:unkept", 0, -1).Result())(t) {
		check(t, s.redis.Do(t.Context(), "ZADD", prefix+"blobs:unkept", 1, name).Err(), nil)
	}
}

func TestABlobLivesAsLongAsItsRun(t *testing.T) {
	onEachStore(t, func(t *testing.T, s *Store) {
		ctx, run := t.Context(), submit(t, s, Job{})
		worker := consume(t, s, ConsumerConfig{})
		lease := worker.next()
		first, second, loose := putBlob(t, s, "first"), putBlob(t, s, "second"), putBlob(t, s, "loose")
		batch := entries("checkpoint")
		batch.Keep = []string{first}
		check(t, lease.Append(ctx, batch), nil)
		check(t, lease.Append(ctx, Batch{Keep: []string{first, second}}), nil)
		check(t, s.Blobs().Discard(ctx, first), nil)
		expectBlobs(t, s, map[string]bool{first: true, second: true, loose: true})
		ageUnkeptBlobs(t, s)
		worker.finish(lease, Succeeded)
		worker.freeze()
		expectBlobs(t, s, map[string]bool{first: true, second: true, loose: false})

		check(t, s.Remove(ctx, run.ID), nil)
		consume(t, s, ConsumerConfig{}).Close()
		if keys := testenv.Must(s.redis.Keys(ctx, prefix+"blobs:*").Result())(t); len(keys) > 0 {
			t.Fatalf("after a worker that lived only a moment, these keys are left: %v", keys)
		}
	})
}

func TestALostLeaseKeepsNoBlob(t *testing.T) {
	onEachStore(t, func(t *testing.T, s *Store) {
		run := submit(t, s, Job{})
		worker := consume(t, s, ConsumerConfig{})
		lease, name := worker.next(), putBlob(t, s, "late")
		worker.freeze()
		expireLease(t, s, run.ID)
		check(t, lease.Append(t.Context(), Batch{Keep: []string{name}}), ErrLeaseLost)
		ageUnkeptBlobs(t, s)
		expectBlobs(t, s, map[string]bool{name: false})
	})
}

func TestABlobIsDeletedAfterItsLastOwner(t *testing.T) {
	onEachStore(t, func(t *testing.T, s *Store) {
		a, b, c := putBlob(t, s, "a"), putBlob(t, s, "b"), putBlob(t, s, "c")
		withPrelude(t, s, "keep_blobs('one', ARGV) keep_blobs('one', ARGV) keep_blobs('two', {ARGV[1]})", a, b)
		withPrelude(t, s, "replace_blobs('one', ARGV)", b, c)
		expectBlobs(t, s, map[string]bool{a: true, b: true, c: true})
		withPrelude(t, s, "release_blobs('two') replace_blobs('one', ARGV)", c)
		expectBlobs(t, s, map[string]bool{a: false, b: false, c: true})

		const exist = "if blobs_exist(ARGV) then return 1 end"
		withPrelude(t, s, "release_blobs('one')")
		if withPrelude(t, s, exist, c) != int64(1) || withPrelude(t, s, exist, c, a) != int64(0) {
			t.Fatal("blobs_exist does not tell a released blob from a deleted one")
		}
		check(t, s.Blobs().step(t.Context(), "collect", 10, noArchive, 0).Err(), nil)
		if withPrelude(t, s, exist, c) != int64(0) {
			t.Fatal("a blob that is being deleted counts as one that exists")
		}
	})
}

func TestAFailedOrDiscardedBlobLeavesNothing(t *testing.T) {
	onEachStore(t, func(t *testing.T, s *Store) {
		_, err := s.Blobs().Put(t.Context(), iotest.ErrReader(io.ErrClosedPipe))
		check(t, err, io.ErrClosedPipe)
		check(t, s.Blobs().Discard(t.Context(), putBlob(t, s, "unwanted")), nil)
		if keys := testenv.Must(s.redis.Keys(t.Context(), prefix+"blobs:*").Result())(t); len(keys) > 0 {
			t.Fatalf("these keys are left: %v", keys)
		}
	})
}
