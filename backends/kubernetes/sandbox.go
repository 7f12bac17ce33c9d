package kubernetes

import (
	"cmp"
	"context"
	_ "embed"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/drover-fleet/drover/backends"
	"github.com/drover-fleet/drover/backends/internal/hardened"
	"github.com/drover-fleet/drover/backends/internal/retry"
	"github.com/drover-fleet/drover/backends/internal/scripts"
	"github.com/drover-fleet/drover/backends/kubernetes/internal/kubeapi"
)

const (
	// apiPatience is how long a failing request is repeated. It is short, since a run that is parked instead loses nothing.
	apiPatience = 3 * time.Second
	// statusLag is how long a node may take to report that a container has ended.
	statusLag = 20 * time.Second
	// greetingTimeout is how long a new sh may take to answer, and stopTimeout how long a pod may take to end.
	greetingTimeout, stopTimeout = time.Minute, time.Minute
)

//go:embed enter.sh
var enterScript string

// A sandbox is one pod.
type sandbox struct {
	api  *kubeapi.Client
	cfg  *Config
	name string
	info backends.Info
}

func (s *sandbox) Handle() backends.Handle { return backends.Handle(s.name) }

func (s *sandbox) Info() backends.Info { return s.info }

// Folders implements [backends.FolderOwner].
func (s *sandbox) Folders() backends.Folders {
	return backends.Folders{Work: workspaceDir, Home: homeDir, Ephemeral: s.cfg.Ephemeral}
}

func (s *sandbox) Detach() {}

// Start tries again while the pod is said to run, since it may have ended without its node having said so yet.
func (s *sandbox) Start(ctx context.Context) (io.ReadWriteCloser, error) {
	return retry.Value(ctx, statusLag, func() (io.ReadWriteCloser, error) {
		stream, err := s.exec(ctx)
		if err == nil {
			return stream, nil
		}
		err = fmt.Errorf("start a shell in the pod %s: %w", s.name, err)
		if kubeapi.IsForbidden(err) {
			return nil, err
		}
		switch pod, lookErr := s.inspect(ctx); {
		case lookErr != nil:
			return nil, lookErr
		case isOnLostNode(pod):
			return nil, fmt.Errorf("%w: the cluster has lost the node of the pod %s", backends.ErrGone, s.name)
		}
		return nil, retry.Transient(err, 0)
	})
}

// exec starts a sh, gives it its variables, and waits for its answer. The server accepts
// the stream before the node has tried to start anything.
func (s *sandbox) exec(ctx context.Context) (*kubeapi.Stream, error) {
	ctx, cancel := context.WithTimeout(ctx, greetingTimeout)
	defer cancel()
	stream, err := s.api.Exec(ctx, s.name, containerName, "/bin/sh")
	if err != nil {
		return nil, err
	}
	stop := context.AfterFunc(ctx, func() { _ = stream.Close() })
	_, _ = io.WriteString(stream, s.greeting()) // If this fails, so does the read.
	said, err := scripts.Await(stream, "+")
	if err != nil {
		err = fmt.Errorf("it ended at once: %s", cmp.Or(said, stream.Failure, err.Error()))
	}
	if !stop() {
		err = ctx.Err()
	}
	if err != nil {
		_ = stream.Close()
		return nil, err
	}
	return stream, nil
}

// greeting sets the variables here, and not in the pod's spec or the exec's URL, both of which the cluster stores.
func (s *sandbox) greeting() string {
	lines := []string{"unset " + mainVariable, "export PATH=" + hardened.Programs(homeDir) + `:"$PATH"`}
	for _, variable := range slices.Concat(hardened.Env(homeDir), s.cfg.Env) {
		// With command, a name that sh cannot hold does not end it.
		lines = append(lines, "command export "+scripts.Quote(variable))
	}
	return scripts.Group(strings.Join(append(lines, scripts.Compact(enterScript)), "\n"))
}

func (s *sandbox) look(ctx context.Context) (*kubeapi.Pod, error) {
	return retry.Value(ctx, apiPatience, func() (*kubeapi.Pod, error) { return s.api.Pod(ctx, s.name) })
}

// inspect returns ErrGone only if the API server says that the pod has ended.
func (s *sandbox) inspect(ctx context.Context) (*kubeapi.Pod, error) {
	pod, err := s.look(ctx)
	switch {
	case kubeapi.IsNoSuchPod(err):
		return nil, fmt.Errorf("%w: the pod %s was deleted", backends.ErrGone, s.name)
	case err != nil:
		return nil, err
	case ending(pod) != "":
		return nil, fmt.Errorf("%w: the pod %s %s", backends.ErrGone, s.name, ending(pod))
	}
	return pod, nil
}

func (s *sandbox) Close(ctx context.Context) error {
	err := retry.Do(ctx, apiPatience, func() error { return s.api.DeletePod(ctx, s.name) })
	if err == nil {
		err = s.awaitStopped(ctx)
	}
	if err != nil {
		return fmt.Errorf("remove the pod %s: %w", s.name, err)
	}
	return nil
}

// awaitStopped waits until a deleted pod's processes have ended, unless no node is there to say so.
func (s *sandbox) awaitStopped(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, stopTimeout)
	defer cancel()
	for began := time.Now(); ; {
		pod, err := s.look(ctx)
		if kubeapi.IsNoSuchPod(err) || err == nil && (ownContainer(pod).State.Running == nil || isOnLostNode(pod)) {
			return nil
		}
		if err == nil {
			err = pause(ctx, began)
		}
		if err != nil {
			return err
		}
	}
}
