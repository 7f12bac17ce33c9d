package kubernetes

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/drover-fleet/drover/backends"
	"github.com/drover-fleet/drover/backends/internal/hardened"
	"github.com/drover-fleet/drover/backends/internal/retry"
	"github.com/drover-fleet/drover/backends/internal/scripts"
	"github.com/drover-fleet/drover/backends/kubernetes/internal/kubeapi"
	"github.com/drover-fleet/drover/internal/host/clock"
)

// startTimeout is how long a pod that has a node may take to pull its image and start.
const startTimeout = 10 * time.Minute

// Open implements [backends.Backend]. A relative Dir is seen from the working folder, and one inside
// that is made if it is missing. If a quota is used up or no node has room, it returns [backends.ErrNoRoom].
func (b *Backend) Open(ctx context.Context, spec backends.Spec) (backends.Sandbox, error) {
	if err := backends.Permit(b, spec); err != nil {
		return nil, err
	}
	api, err := b.connect()
	if err != nil {
		return nil, err
	}
	s := &sandbox{api: api, name: hardened.NewName(), cfg: &b.cfg}
	manifest, err := b.cfg.manifest(s.name, spec)
	if err != nil {
		return nil, err
	}
	b.used.Store(true)
	removeLeftovers(ctx, api, spec)
	// The server finishes a request that its client gave up, and the pod would then appear after the clean-up.
	uncancelled := context.WithoutCancel(ctx)
	err = retry.Do(ctx, apiPatience, func() error { return api.CreatePod(uncancelled, manifest) })
	if kubeapi.IsOverQuota(err) {
		return nil, fmt.Errorf("%w: %w", backends.ErrNoRoom, err)
	}
	err = b.cfg.blameTemplate(err)
	if err == nil {
		err = s.prepare(ctx, spec)
	}
	if err != nil {
		_ = api.DeletePod(uncancelled, s.name) // If this fails, a sweep removes the pod.
		return nil, fmt.Errorf("start a pod in the namespace %s: %w", api.Namespace, err)
	}
	return s, nil
}

// blameTemplate names the file in the refusal of a pod that the server cannot read, since only a template is sent unchecked.
func (cfg *Config) blameTemplate(err error) error {
	if cfg.PodTemplate != "" && kubeapi.IsMalformed(err) {
		return fmt.Errorf("%w: correct that in the template %s", err, cfg.PodTemplate)
	}
	return err
}

// makeFolders runs in a new pod. A volume with an fsGroup would pass its setgid bit to every folder.
const makeFolders = `mkdir -m 700 ` + stateDir + ` ` + workspaceDir + ` ` + homeDir + ` && chmod g-s ` + workspaceDir + ` ` + homeDir + ` || exit
case $_d_work in ` + filesDir + `/*) mkdir -p "$_d_work" ;; esac
[ -d "$_d_work" ] || { echo "the working directory $_d_work does not exist in it: name one that the image has, or a relative one"; exit; }
echo drover-ready`

func (s *sandbox) prepare(ctx context.Context, spec backends.Spec) error {
	pod, err := s.awaitRunning(ctx)
	if err != nil {
		return err
	}
	s.info = infoOf(spec, pod)
	stream, err := s.Start(ctx)
	if err != nil {
		return err
	}
	defer stream.Close()
	defer context.AfterFunc(ctx, func() { _ = stream.Close() })()
	_, _ = fmt.Fprint(stream, scripts.Group("exec 2>&1\n"+scripts.Assign("work", s.info.WorkDir)+makeFolders)) // If this fails, so does the read.
	said, err := scripts.Await(stream, "drover-ready")
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case err != nil && said != "":
		return errors.New(said)
	}
	return err
}

func (s *sandbox) awaitRunning(ctx context.Context) (*kubeapi.Pod, error) {
	began, unscheduled := time.Now(), time.Now()
	for {
		pod, err := s.look(ctx)
		switch {
		case kubeapi.IsNoSuchPod(err):
			return nil, fmt.Errorf("%w: the pod was deleted before it started", backends.ErrNoRoom)
		case err != nil:
			return nil, err
		}
		if err := whyNotStarting(pod); err != nil {
			return nil, err
		}
		if ownContainer(pod).State.Running != nil {
			return pod, nil
		}
		switch scheduled := pod.Condition("PodScheduled"); {
		case scheduled.Status == "False" && time.Since(began) >= s.cfg.NodeWait:
			return nil, fmt.Errorf("%w: no node takes the pod: %s", backends.ErrNoRoom, scheduled.Message)
		case scheduled.Status == "False":
			unscheduled = time.Now()
		case time.Since(unscheduled) > startTimeout:
			return nil, fmt.Errorf("it has not started in %s: 'kubectl events -n %s --for pod/%s' says why", startTimeout, s.api.Namespace, s.name)
		}
		if err := pause(ctx, began); err != nil {
			return nil, err
		}
	}
}

// pause waits between two looks at a pod, for about a tenth of the time that has passed.
func pause(ctx context.Context, began time.Time) error {
	return clock.Sleep(ctx, min(max(time.Since(began)/10, 50*time.Millisecond), 2*time.Second))
}

// whyNotStarting returns an error for a new pod that will not come to run.
func whyNotStarting(pod *kubeapi.Pod) error {
	// A pod has a reason of its own if its node has refused or evicted it, which is no fault of the job.
	if pod.Metadata.DeletionTimestamp != "" || pod.Status.Phase == "Failed" && pod.Status.Reason != "" {
		return fmt.Errorf("%w: the pod %s", backends.ErrNoRoom, ending(pod))
	}
	for _, c := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		waiting, ended := c.State.Waiting, c.State.Terminated
		switch {
		case ended != nil && c.Name == containerName:
			return fmt.Errorf("it %s: the image must be for the node's platform, with /bin/sh and the usual utilities", ending(pod))
		case ended != nil && ended.ExitCode != 0 && pod.Status.Phase == "Failed":
			return fmt.Errorf("its container %s ended with status %d: %s", c.Name, ended.ExitCode, explain(ended.Reason, ended.Message))
		case waiting == nil:
		case strings.Contains(waiting.Message, "pull QPS exceeded"):
			// The kubelet has put the pull off because many pods start at once, and says so only in these words.
		case slices.Contains([]string{"ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName"}, waiting.Reason):
			return fmt.Errorf("the cluster cannot pull the image %s: %s", c.Image, explain(waiting.Reason, waiting.Message))
		case slices.Contains([]string{"CreateContainerConfigError", "CreateContainerError", "RunContainerError"}, waiting.Reason):
			return fmt.Errorf("the cluster cannot start its container %s: %s", c.Name, explain(waiting.Reason, waiting.Message))
		}
	}
	return nil
}
