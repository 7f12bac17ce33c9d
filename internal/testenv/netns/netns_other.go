//go:build !linux

package netns

import "errors"

func within[T any](string, func() (T, error)) (socket T, err error) {
	return socket, errors.ErrUnsupported
}
