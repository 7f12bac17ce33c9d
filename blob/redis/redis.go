// Package redis keeps blobs in Redis, in chunks and within a cap.
//
// No command carries more than one chunk, so a large blob holds up no other client. An
// upload whose process died is removed an hour later, by the next Put or Delete.
package redis

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io"
	"slices"

	goredis "github.com/redis/go-redis/v9"

	"github.com/drover-fleet/drover/blob"
	"github.com/drover-fleet/drover/internal/store/lua"
)

// chunkSize leaves room for Redis's own headers below 256 KB, where its allocator has a size class.
const chunkSize = 256<<10 - 64

//go:embed lua
var luaFiles embed.FS

var (
	script       = lua.Folder(luaFiles, "prelude")
	appendScript = script("append")
	deleteScript = script("delete")
)

// Config says where in Redis the blobs are, and how much they may take.
type Config struct {
	// Prefix starts each of the store's keys.
	Prefix string
	// MaxBytes caps the size of all blobs together. Zero is no cap.
	MaxBytes int64
	// MakeRoom, if set, is called when a blob does not fit beside the others. It deletes
	// some, and reports whether to try again. It is not called for a blob that is
	// larger than the cap.
	MakeRoom func(context.Context) (bool, error)
}

// Store is a [blob.Store] in Redis.
type Store struct {
	client goredis.Cmdable
	cfg    Config
}

// New returns the store under the config's prefix.
func New(client goredis.Cmdable, cfg Config) *Store { return &Store{client, cfg} }

func (s *Store) key(name string) string { return s.cfg.Prefix + "data:" + name }

// Used returns the size of all blobs and uploads.
func (s *Store) Used(ctx context.Context) (int64, error) {
	used, err := s.client.Get(ctx, s.cfg.Prefix+"used").Int64()
	if errors.Is(err, goredis.Nil) {
		return 0, nil
	}
	return used, err
}

// Names lists the blobs. Their number is bounded by the cap.
func (s *Store) Names(ctx context.Context) ([]string, error) {
	names, err := s.client.HKeys(ctx, s.cfg.Prefix+"sizes").Result()
	// The others are uploads.
	return slices.DeleteFunc(names, func(name string) bool { return blob.CheckName(name) != nil }), err
}

// Delete implements [blob.Store].
func (s *Store) Delete(ctx context.Context, name string) error {
	if err := blob.CheckName(name); err != nil {
		return err
	}
	return deleteScript.Run(ctx, s.client, s.cfg.Prefix, name).Err()
}

// Get implements [blob.Store].
func (s *Store) Get(ctx context.Context, name string) (io.ReadCloser, error) {
	if err := blob.CheckName(name); err != nil {
		return nil, err
	}
	chunks, err := s.client.LLen(ctx, s.key(name)).Result()
	if err != nil {
		return nil, readError(name, err)
	}
	if chunks == 0 {
		return nil, fmt.Errorf("%w: %s is not in Redis", blob.ErrNotFound, name)
	}
	return io.NopCloser(&reader{ctx: ctx, store: s, name: name, chunks: chunks}), nil
}

// readError never wraps io.EOF. A link that is cut reports that too, and a caller would take it for the end of the blob.
func readError(name string, err error) error {
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return fmt.Errorf("read the blob %s from Redis: %w", name, err)
}

// reader fetches one chunk at a time.
type reader struct {
	ctx          context.Context
	store        *Store
	name         string
	next, chunks int64
	unread       []byte
}

func (r *reader) Read(p []byte) (int, error) {
	for len(r.unread) == 0 {
		if r.next == r.chunks {
			return 0, io.EOF
		}
		chunk, err := r.store.client.LIndex(r.ctx, r.store.key(r.name), r.next).Bytes()
		if errors.Is(err, goredis.Nil) {
			return 0, fmt.Errorf("%w: %s was deleted while it was read", blob.ErrNotFound, r.name)
		}
		if err != nil {
			return 0, readError(r.name, err)
		}
		r.unread = chunk
		r.next++
	}
	n := copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}
