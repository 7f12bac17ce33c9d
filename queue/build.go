package queue

import (
	"errors"

	"github.com/drover-fleet/drover/internal/text/lazy"
)

// Build is an image to make from a Dockerfile. A worker's engine builds it once
// for all the jobs whose context has the same hash.
type Build struct {
	// Blob is the rest of the key, after BlobPrefix, that holds the context: a
	// tar archive, gzipped or not, with the Dockerfile at its top.
	Blob string `json:"blob"`
	// SHA256 is that archive's hash, in lower-case hexadecimal.
	SHA256 string `json:"sha256"`
	// Timeout limits the build. Default: 10 minutes.
	Timeout Duration `json:"timeout,omitempty"`
}

var sha256Pattern = lazy.Regexp(`^[0-9a-f]{64}$`)

func (b *Build) check() error {
	if b != nil && (b.Blob == "" || !sha256Pattern().MatchString(b.SHA256) || b.Timeout < 0) {
		return errors.New("a build needs the blob that holds its context, that blob's SHA-256 in lower-case hexadecimal, and no negative timeout")
	}
	return nil
}
