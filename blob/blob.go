// Package blob is the contract for storing content that is too large for a record,
// such as a run's files.
//
// Packages folder, redis and s3 implement it, and blobtest is the suite that each
// passes. A store knows only names and bytes. Package queue counts who needs a blob,
// so no store is ever listed.
package blob

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/drover-fleet/drover/internal/text/lazy"
)

var (
	// ErrNotFound means that the store was reached, and has no blob of that name.
	ErrNotFound = errors.New("no such blob")
	// ErrFull means that the store has no room for a blob.
	ErrFull = errors.New("the blob store is full")
)

// Store keeps blobs by name. It is safe for concurrent use, also by several processes.
// Each method refuses a name that [CheckName] refuses.
type Store interface {
	// Put stores all of the content or none of it, and replaces a blob of the same name.
	// Its memory does not grow with the content. If the reader fails, Put leaves nothing
	// behind, and its error wraps the reader's.
	Put(ctx context.Context, name string, content io.Reader) error
	// Get returns the content, or an ErrNotFound. The context covers the reading too.
	// A blob that is deleted meanwhile is read whole, or the reading fails.
	Get(ctx context.Context, name string) (io.ReadCloser, error)
	// Delete removes a blob. It succeeds if there is none.
	Delete(ctx context.Context, name string) error
}

var validName = lazy.Regexp(`^[a-z0-9][a-z0-9_-]{1,127}$`)

// CheckName accepts the names that mean the same in every store, among them a folder
// on a disk that ignores case.
func CheckName(name string) error {
	if !validName().MatchString(name) {
		return fmt.Errorf("%.140q is not a blob's name, which has 2 to 128 lower-case letters, digits, dashes and underscores", name)
	}
	return nil
}
