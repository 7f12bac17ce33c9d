package checkpoint

import (
	"context"
	"errors"
	"io"
)

// PackFolder stores one of the worker's own folders as a working folder's layer, and returns
// its name. It leaves no file out for a secret.
func (s *Store) PackFolder(ctx context.Context, dir string) (string, error) {
	whole := *s
	whole.secrets = secrets{}
	snapshot, err := (&Tracker{store: &whole, roots: []root{{name: workRoot, tree: folder{dir}}}}).Take(ctx)
	if err != nil || len(snapshot.Layers) == 0 {
		return "", err
	}
	return snapshot.Layers[0], nil
}

// Extract copies a checkpoint's working folder into one of the worker's own, which must exist. place
// returns the path that an entry gets there, or "" to leave it out. The worker can read and remove all of the copy.
func (s *Store) Extract(ctx context.Context, layers []string, dir string, place func(Entry) string) error {
	each, finish := folder{dir}.write(ctx)
	return finish(s.walk(ctx, layers, inWorkFolder(func(e Entry, content io.Reader) error {
		e.Path, e.Mode = place(e), e.Mode|0o400
		if e.Mode.IsDir() {
			e.Mode |= 0o700
		}
		if e.Path == "" {
			return nil
		}
		return each(e, content)
	})))
}

// ErrNoWorkFolder means that a sandbox works in a folder of the user's.
var ErrNoWorkFolder = errors.New("the sandbox has no working folder of its own")

// WorkOnly returns a tracker of the working folder alone, which has no checkpoint yet.
func (t *Tracker) WorkOnly() (*Tracker, error) {
	if t == nil || t.roots[0].name != workRoot {
		return nil, ErrNoWorkFolder
	}
	return &Tracker{store: t.store, roots: t.roots[:1]}, nil
}

// RestoreWork is Restore for the working folder alone. The next checkpoint builds on these layers, and adds the home.
func (t *Tracker) RestoreWork(ctx context.Context, layers []string) error {
	work, err := t.WorkOnly()
	if err != nil {
		return err
	}
	err = work.Restore(ctx, layers)
	t.layers, t.index = work.layers, work.index
	return err
}

// HoldsSecret reports whether content has one of the values that would keep a file out of a checkpoint.
func HoldsSecret(content io.Reader, values []string) (bool, error) {
	err := copyContent(io.Discard, &secretGuard{Reader: content, secrets: newSecrets(values)})
	if errors.Is(err, errSecret) {
		return true, nil
	}
	return false, err
}
