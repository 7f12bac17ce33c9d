//go:build !linux

package child

import (
	"errors"
	"os"
)

func unreadBytes(*os.File) (int, error) { return 0, errors.ErrUnsupported }
