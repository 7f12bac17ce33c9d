package repo

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/drover-fleet/drover/internal/checkpoint"
)

// ErrSecret means that a commit would publish one of the worker's secrets.
var ErrSecret = errors.New("the commits hold a secret from the worker's settings")

// refuseSecrets reads every object that the run has added, so it also finds a secret that a later commit took out again.
func (s scratch) refuseSecrets(ctx context.Context, commit string, start Start) error {
	search := func(secrets []string) error {
		return s.pipe(ctx, func(ids io.Reader) error {
			return s.reading(ids).pipe(ctx, func(objects io.Reader) error {
				return searchObjects(objects, secrets)
			}, "cat-file", "--batch=%(objecttype) %(objectsize) %(rest)")
		}, "rev-list", "--objects", commit, "--not", start.Base, start.Head)
	}
	if err := search(s.mirror.secrets); !errors.Is(err, ErrSecret) {
		return err
	}
	// A value that the repository has already, such as a test's password, must not keep its file from ever being edited.
	return search(slices.DeleteFunc(slices.Clone(s.mirror.secrets), func(secret string) bool {
		if strings.Contains(secret, "\n") {
			return false
		}
		found, _ := s.readingLines(secret).asks(ctx, "grep", "--quiet", "--fixed-strings", "-f", "-", start.Base) // A failure leaves it a secret.
		return found
	}))
}

func searchObjects(batch io.Reader, secrets []string) error {
	objects := bufio.NewReader(batch)
	for {
		header, err := objects.ReadString('\n')
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		kind, rest, _ := strings.Cut(strings.TrimSuffix(header, "\n"), " ")
		digits, path, _ := strings.Cut(rest, " ")
		size, err := strconv.ParseInt(digits, 10, 64)
		if err != nil {
			return fmt.Errorf("git cat-file printed %.100q", header)
		}
		// A line break follows each object.
		if found, err := checkpoint.HoldsSecret(io.LimitReader(objects, size+1), secrets); err != nil {
			return err
		} else if found {
			place := map[string]string{"commit": "a commit's message", "tree": "a file's name"}[kind]
			return fmt.Errorf("%w, in %s", ErrSecret, cmp.Or(place, path))
		}
	}
}
