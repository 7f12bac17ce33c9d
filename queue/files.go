package queue

import (
	"bytes"
	"context"
	"crypto/sha1"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
	"go.uber.org/zap"

	"github.com/drover-fleet/drover/blob"
)

// Files holds the content that jobs name in [File].Blob and [Build].Blob. It is in the blob
// store where that is a folder or S3, and otherwise in Redis, under [BlobPrefix].
//
// Plumbing: cards keep their attachments in it, and batches their large files.
type Files struct{ store *Store }

// Files connects to nothing.
//
// Plumbing: see the type.
func (s *Store) Files() Files { return Files{s} }

// Read returns a file's content, or a [blob.ErrNotFound].
func (f Files) Read(ctx context.Context, name string) ([]byte, error) {
	for tried := ""; ; {
		// A file only ever goes from its key to a blob in the background, so the key is read first.
		pipe := f.store.redis.Pipeline()
		inline, pointer := pipe.Get(ctx, BlobPrefix+name), pipe.HGet(ctx, blobsPrefix+"files", name)
		_, _ = pipe.Exec(ctx) // Each command has its own error.
		if !errors.Is(inline.Err(), redis.Nil) {
			return inline.Bytes()
		}
		stored, err := pointer.Result()
		if errors.Is(err, redis.Nil) {
			return nil, fmt.Errorf("%w: %.200s", blob.ErrNotFound, name)
		}
		if err != nil {
			return nil, err
		}
		content, err := f.readBlob(ctx, stored)
		// A blob that is gone may have been replaced since its name was read.
		if !errors.Is(err, blob.ErrNotFound) || stored == tried {
			return content, asBlobStoreError(err)
		}
		tried = stored
	}
}

func (f Files) readBlob(ctx context.Context, name string) ([]byte, error) {
	content, err := f.store.blobs.Get(ctx, name)
	if err != nil {
		return nil, err
	}
	defer content.Close()
	return io.ReadAll(content)
}

// Write stores a file that is removed after its TTL, unless that is renewed.
func (f Files) Write(ctx context.Context, name string, content []byte, ttl time.Duration) error {
	stored := f.Offload(ctx, content)
	if stored != "" {
		content = nil
	}
	return f.store.call(ctx, fileScript, "write", name, stored, content, ttl.Milliseconds()).Err()
}

// Renew gives a file a new TTL, and reports whether it exists.
func (f Files) Renew(ctx context.Context, name string, ttl time.Duration) (bool, error) {
	return f.store.call(ctx, fileScript, "renew", name, ttl.Milliseconds()).Bool()
}

// Remove succeeds if there is no such file.
func (f Files) Remove(ctx context.Context, name string) error {
	return f.store.call(ctx, fileScript, "remove", name).Err()
}

// RemoveMatching removes the files whose names match a pattern of Redis's.
func (f Files) RemoveMatching(ctx context.Context, pattern string) error {
	if err := f.eachInRedis(ctx, pattern, func(name string) error { return f.Remove(ctx, name) }); err != nil {
		return err
	}
	return f.store.eachField(ctx, blobsPrefix+"files", pattern, func(names []string) error {
		for _, name := range names {
			if err := f.Remove(ctx, name); err != nil {
				return err
			}
		}
		return nil
	})
}

// Offload puts a file's content in a blob, for the Lua function put_file. It returns no name
// if the content is to stay in Redis: because the blobs are there, because a worker of the
// first release may read it, or because the blob store fails, which is logged.
func (f Files) Offload(ctx context.Context, content []byte) (blobName string) {
	name, err := f.offload(ctx, content)
	if err != nil && ctx.Err() == nil {
		f.store.log.Warn("a file is kept in Redis, since the blob store did not take it", zap.Error(err))
	}
	return name
}

func (f Files) offload(ctx context.Context, content []byte) (blobName string, err error) {
	migrated, err := f.store.IsMigrated(ctx)
	if err != nil || !migrated {
		return "", err
	}
	place, err := f.store.blobs.placeToWrite(ctx)
	if err != nil || place.inRedis() {
		return "", err
	}
	return f.store.blobs.put(ctx, place, bytes.NewReader(content))
}

// offloadAll moves the files that are in Redis to the blob store.
func (f Files) offloadAll(ctx context.Context) error {
	return f.eachInRedis(ctx, "*", func(name string) error {
		content, err := f.store.redis.Get(ctx, BlobPrefix+name).Bytes()
		if errors.Is(err, redis.Nil) {
			return nil
		}
		if err != nil {
			return err
		}
		stored, err := f.offload(ctx, content)
		if err != nil || stored == "" {
			return err
		}
		// SHA-1 is the one hash that scripts have. It only shows whether the file was replaced meanwhile.
		return f.store.call(ctx, fileScript, "offload", name, stored, fmt.Sprintf("%x", sha1.Sum(content))).Err()
	})
}

func (f Files) eachInRedis(ctx context.Context, pattern string, visit func(name string) error) error {
	keys := f.store.redis.Scan(ctx, 0, BlobPrefix+pattern, 1000).Iterator()
	for key := range keys.Vals(ctx) {
		if err := visit(strings.TrimPrefix(key, BlobPrefix)); err != nil {
			return err
		}
	}
	return keys.Err()
}
