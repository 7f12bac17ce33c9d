//go:build !linux

package beneath

import (
	"errors"
	"io/fs"
	"os"
)

// Stat is not supported.
func Stat(_, _ string) (fs.FileInfo, error) { return nil, errors.ErrUnsupported }

// Open is not supported.
func Open(_, _ string) (*os.File, error) { return nil, errors.ErrUnsupported }

// Replace is not supported.
func Replace(_, _ string, _ []byte, _, _ string) (bool, error) { return false, errors.ErrUnsupported }
