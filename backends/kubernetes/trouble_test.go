package kubernetes_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/drover-fleet/drover/backends"
	"github.com/drover-fleet/drover/backends/kubernetes"
	"github.com/drover-fleet/drover/internal/testenv"
	"github.com/drover-fleet/drover/internal/testenv/kubetest"
)

func awaitNoPods(t *testing.T, ns *kubetest.Namespace) {
	t.Helper()
	testenv.Eventually(t, "no pod is left", func() bool { return len(ns.Pods()) == 0 })
}

func expectIs(t *testing.T, err, kind error, want bool) {
	t.Helper()
	if err == nil || errors.Is(err, kind) != want {
		t.Errorf("got the error %v; want one for which it is %t that %v", err, want, kind)
	}
}

func TestEachMissingPermissionIsNamed(t *testing.T) {
	t.Parallel()
	ns, all := cluster.Namespace(t), []string{"create pods", "get pods", "list pods", "delete pods", "create pods/exec", "get pods/exec"}
	for i, missing := range all {
		backend := newBackend(t, ns.Account(slices.Delete(slices.Clone(all), i, i+1)...), kubernetes.Config{})
		expectError(t, backend.Check(t.Context()), "may not "+missing+" in the namespace "+ns.Name)
		if verb, resource, _ := strings.Cut(missing, " "); missing == "create pods" || missing == "get pods/exec" {
			_, err := backend.Open(t.Context(), newSpec())
			expectError(t, err, fmt.Sprintf("cannot %s resource %q", verb, resource))
			expectIs(t, err, backends.ErrNoRoom, false)
		}
	}
	awaitNoPods(t, ns)
}

func TestAnUnreachableServerIsNotTakenForALostPod(t *testing.T) {
	t.Parallel()
	ns, spec := cluster.Namespace(t), newSpec()
	backend := newBackend(t, ns.Access, kubernetes.Config{})
	b := open(t, backend, spec)
	b.expect(`sleep 600 & echo $! >pid`, "")
	ns.Cut()
	// These each try for some seconds.
	var calls sync.WaitGroup
	for _, call := range []func() error{
		func() error { _, err := b.try(`true`); return err },
		func() error { _, err := backend.Attach(t.Context(), spec, b.Handle()); return err },
		func() error { _, err := backend.Open(t.Context(), spec); return err },
		func() error { return backend.Check(t.Context()) },
	} {
		calls.Go(func() {
			err := call()
			expectError(t, err, "cannot reach the Kubernetes API server at https://"+ns.Addr)
			expectIs(t, err, backends.ErrGone, false)
		})
	}
	calls.Wait()
	expectIs(t, backend.Sweep(t.Context(), spec.Store, func(string) bool { return false }), backends.ErrOutOfReach, true)
	ns.Restore()
	testenv.NoError(t, backend.Check(t.Context()))
	b.expect(`kill -0 $(cat pid) && echo alive`, "alive")
}

func TestANewPodReplacesOnlyThoseOfTheRunsEarlierAttempts(t *testing.T) {
	t.Parallel()
	ns, spec := cluster.Namespace(t), newSpec()
	backend := newBackend(t, ns.Access, kubernetes.Config{})
	podOf := func(store, run string, attempt int64) string {
		return open(t, backend, backends.Spec{Store: store, Run: run, Attempt: attempt}).pod()
	}
	podOf(spec.Store, "run", 1)
	spared := []string{podOf(spec.Store, "other", 1), podOf("other", "run", 1), podOf(spec.Store, "run", 10), podOf(spec.Store, "run", 2)}
	slices.Sort(spared)
	testenv.Eventually(t, "only the first attempt's pod is gone", func() bool { return slices.Equal(ns.Pods(), spared) })
	if ending := ns.Do(http.MethodGet, "pods", "").Get("items.#.metadata.deletionTimestamp").Array(); len(ending) > 0 {
		t.Errorf("%d more are being deleted", len(ending))
	}
}

// standIn returns a backend whose API server is the handler.
func standIn(t *testing.T, handler http.HandlerFunc) *kubernetes.Backend {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return kubernetes.New(kubernetes.Config{Kubeconfigs: []string{write(t, "config",
		"current-context: c\ncontexts: [{name: c, context: {cluster: c}}]\nclusters: [{name: c, cluster: {server: '"+server.URL+"'}}]")}})
}

const somePod = "drover-aaaaaaaaaaaaaaaa"

func TestOnlyTheServersOwnWordMakesAPodGone(t *testing.T) {
	t.Parallel()
	for _, reply := range []struct {
		status int
		body   string
	}{
		{404, "404 page not found"},
		{404, `{"kind": "Status", "reason": "NotFound", "message": "the server could not find the requested resource"}`},
		{200, "<html>Sign in</html>"},
		{200, "{}"},
		{503, `{"kind": "Status", "reason": "ServiceUnavailable"}`},
		{401, `{"kind": "Status", "reason": "Unauthorized"}`},
	} {
		backend := standIn(t, func(w http.ResponseWriter, _ *http.Request) { http.Error(w, reply.body, reply.status) })
		ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
		_, err := backend.Attach(ctx, newSpec(), somePod)
		cancel()
		expectIs(t, err, backends.ErrGone, false)
	}
}

// A real node looks at disk use only about once a minute, so a stand-in says what one was seen to.
func TestAnEvictionForDiskUseIsNamedHoweverTheNodeReportsIt(t *testing.T) {
	t.Parallel()
	for said, status := range map[string]string{
		"Evicted: Pod ephemeral local storage": `"phase": "Failed", "reason": "Evicted", "message": "Pod ephemeral local storage usage exceeds the total limit"`,
		"when it passes its disk limit":        `"phase": "Succeeded", "containerStatuses": [{"name": "sandbox", "state": {"terminated": {"reason": "Completed"}}}]`,
	} {
		backend := standIn(t, func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprintf(w, `{"metadata": {"name": %q}, "status": {%s}}`, somePod, status)
		})
		_, err := backend.Attach(t.Context(), newSpec(), somePod)
		expectIs(t, err, backends.ErrGone, true)
		expectError(t, err, said)
	}
}

// The tests' cluster has only one node, so a stand-in says what a cluster does of a pod on a lost one.
func TestAPodOnALostNodeIsGoneAndIsNotWaitedFor(t *testing.T) {
	t.Parallel()
	spec := newSpec()
	backend := standIn(t, func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/exec") {
			http.Error(w, `{"kind": "Status", "message": "error dialing backend"}`, http.StatusInternalServerError)
			return
		}
		fmt.Fprintf(w, `{"metadata": {"name": %q, "annotations": {"drover.store": %q}}, "status": {"phase": "Running",
			"conditions": [{"type": "Ready", "status": "False"}, {"type": "ContainersReady", "status": "True"}],
			"containerStatuses": [{"name": "sandbox", "state": {"running": {}}}]}}`, somePod, spec.Store)
	})
	sandbox := testenv.Must(backend.Attach(t.Context(), spec, somePod))(t)
	_, err := sandbox.Start(t.Context())
	expectIs(t, err, backends.ErrGone, true)
	testenv.NoError(t, sandbox.Close(t.Context()))
}

func TestAFullQuotaIsNoRoomAndNoFaultOfTheWorker(t *testing.T) {
	t.Parallel()
	ns := cluster.Namespace(t)
	ns.LimitPods(0)
	backend := newBackend(t, ns.Access, kubernetes.Config{})
	_, err := backend.Open(t.Context(), newSpec())
	expectIs(t, err, backends.ErrNoRoom, true)
	expectError(t, err, "exceeded quota: few")
	testenv.NoError(t, backend.Check(t.Context()))
}

func TestAPodThatFitsNoNodeIsNoRoom(t *testing.T) {
	t.Parallel()
	ns, spec := cluster.Namespace(t), newSpec()
	spec.Resources.CPU = 5000
	for said, cfg := range map[string]kubernetes.Config{
		"Insufficient cpu": {NodeWait: time.Millisecond},
		// Here the node itself refuses it.
		"OutOfcpu": {PodTemplate: write(t, "pod.yaml", "spec: {nodeName: "+kubetest.Node+"}")},
	} {
		_, err := newBackend(t, ns.Access, cfg).Open(t.Context(), spec)
		expectIs(t, err, backends.ErrNoRoom, true)
		expectError(t, err, said)
	}
	awaitNoPods(t, ns)
}

func TestAPodThatCannotStartGivesTheClustersReason(t *testing.T) {
	t.Parallel()
	ns := cluster.Namespace(t)
	for _, c := range []struct{ image, template, said string }{
		// This is the loopback of the cluster's own network.
		{image: "localhost:1/missing:1", said: "connection refused"},
		{image: "Not An Image", said: "InvalidImageName"},
		{template: "spec: {containers: [{name: sandbox, envFrom: [{secretRef: {name: absent}}]}]}", said: `secret "absent" not found`},
		{template: "spec: {containers: [{name: sandbox, volumeMounts: [{name: drover-tmp, mountPath: /bin}]}]}", said: "with /bin/sh and the usual utilities"},
	} {
		backend, spec := newBackend(t, ns.Access, kubernetes.Config{PodTemplate: write(t, "pod.yaml", c.template)}), newSpec()
		spec.Image = c.image
		_, err := backend.Open(t.Context(), spec)
		expectError(t, err, c.said)
		expectIs(t, err, backends.ErrNoRoom, false)
	}
	awaitNoPods(t, ns)
}

func TestACancelledOpenLeavesNoPod(t *testing.T) {
	t.Parallel()
	ns := cluster.Namespace(t)
	backend := newBackend(t, ns.Access, kubernetes.Config{NodeSelector: map[string]string{"no": "such"}, NodeWait: time.Hour})
	ctx, cancel := context.WithCancel(t.Context())
	failed := make(chan error, 1)
	go func() {
		_, err := backend.Open(ctx, newSpec())
		failed <- err
	}()
	testenv.Eventually(t, "the pod waits", func() bool { return len(ns.Pods()) == 1 })
	cancel()
	expectIs(t, testenv.Await(t, failed, "Open's end"), context.Canceled, true)
	awaitNoPods(t, ns)
}

func TestSweepSparesPodsThatOnlyLookLikeOurs(t *testing.T) {
	t.Parallel()
	ns := cluster.Namespace(t)
	cluster.Do(t, http.MethodPatch, "/api/v1/namespaces/"+ns.Name, `{"metadata": {"labels": null}}`)
	const whole = "labels: {drover.store: ours}, annotations: {drover.store: ours, drover.run: ended}"
	for name, marks := range map[string]string{
		"drover-aaaaaaaaaaaaaaaa": whole,
		"drover-bbbbbbbbbbbbbbbb": "labels: {drover.store: ours}",
		"drover-cccccccccccccccc": "labels: {}",
		"drover-dddddddddddddddd": strings.ReplaceAll(whole, "ended", "live"),
		"drover-eeeeeeeeeeeeeeee": strings.ReplaceAll(whole, "ours", "theirs"),
		"my-debugging-copy":       whole,
	} {
		// No node takes these, which keeps the test cheap.
		ns.Do(http.MethodPost, "pods", "metadata: {name: "+name+", "+marks+"}\nspec: {nodeSelector: {pool: none}, containers: [{name: a, image: a}]}")
	}
	live := func(run string) bool { return run == "live" }
	testenv.NoError(t, newBackend(t, ns.Access, kubernetes.Config{}).Sweep(t.Context(), "ours", live))
	if pods := ns.Pods(); len(pods) != 6 {
		t.Errorf("a backend that was never used left %q", pods)
	}
	testenv.NoError(t, newBackend(t, ns.Access, kubernetes.Config{SweepAtOnce: true}).Sweep(t.Context(), "ours", live))
	if pods := ns.Pods(); len(pods) != 5 || slices.Contains(pods, somePod) {
		t.Errorf("the sweep left %q", pods)
	}
}
