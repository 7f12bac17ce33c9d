package kubernetes_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/drover-fleet/drover/backends"
	"github.com/drover-fleet/drover/backends/backendtest"
	"github.com/drover-fleet/drover/backends/kubernetes"
	"github.com/drover-fleet/drover/internal/testenv"
	"github.com/drover-fleet/drover/internal/testenv/dockertest"
)

func TestConformance(t *testing.T) {
	t.Parallel()
	backend := newBackend(t, cluster.Namespace(t).Access, kubernetes.Config{})
	backendtest.Run(t, backendtest.Config{New: func(*testing.T) backends.Backend { return backend }, Bash: true, KeepsNoWorkspace: true})
}

func TestConformanceWithoutBash(t *testing.T) {
	t.Parallel()
	backend := newBackend(t, cluster.Namespace(t).Access, kubernetes.Config{})
	backendtest.Run(t, backendtest.Config{
		New: func(*testing.T) backends.Backend { return backend }, Image: cluster.Image(t, dockertest.Busybox),
		Only: []string{"StatePasses", "CheckpointIs", "AttachEnds"},
	})
}

func TestPodIsHardenedAndHasTheJobsLimits(t *testing.T) {
	t.Parallel()
	ns, spec := cluster.Namespace(t), newSpec()
	spec.Resources.MemoryMB = 128
	b := open(t, newBackend(t, ns.Access, kubernetes.Config{Resources: backends.Resources{CPU: 0.5, MemoryMB: 4096, DiskMB: 1000}, RequestRatio: 0.25}), spec)
	if info := b.Info(); !info.Isolated || info.WorkDir != "/sandbox/workspace" || !strings.HasPrefix(info.ImageDigest, "sha256:") {
		t.Errorf("info is %+v", info)
	}
	const want = `{"limits":{"cpu":"500m","ephemeral-storage":"1000Mi","memory":"128Mi"},"requests":{"cpu":"125m","ephemeral-storage":"250Mi","memory":"32Mi"}}`
	if got := ns.Do(http.MethodGet, "pods/"+b.pod(), "").Get("spec.containers.0.resources|@ugly").Raw; got != want {
		t.Errorf("the resources are %s", got)
	}
	b.expect(`id -u; grep -E '^(Cap(Prm|Eff|Bnd)|NoNewPrivs|Seccomp):' /proc/self/status | cut -f 2`, "1000 "+strings.Repeat("0000000000000000 ", 3)+"1 2")
	b.expect(`grep ' / ' /proc/mounts | grep -c ' ro,'; grep -c serviceaccount /proc/mounts`, "1 0")
	b.expect(`for d in . ~ /tmp /var/tmp; do cp /bin/busybox $d/echo && $d/echo ok; done; [ -O . ] && [ -O ~ ] && echo owned`, "ok ok ok ok owned")
	b.expect(`cat /sys/fs/cgroup/{cpu.max,cpu/cpu.cfs_{quota,period}_us,memory.max,memory/memory.limit_in_bytes} 2>/dev/null`, "50000 100000 134217728")
}

func TestFirstProcessReapsOrphansAndOutlivesItsChild(t *testing.T) {
	t.Parallel()
	b := open(t, newBackend(t, cluster.Namespace(t).Access, kubernetes.Config{}), newSpec())
	b.expect(`read -r child </proc/1/task/1/children; kill -KILL $child; (sleep 0.1 & echo $! >orphan); echo done`, "done")
	testenv.Eventually(t, "the orphan has been reaped", func() bool { return testenv.Must(b.try(`[ -e /proc/$(cat orphan) ]`))(t).ExitCode == 1 })
}

func TestVariablesReachCommandsButNotTheCluster(t *testing.T) {
	t.Parallel()
	ns, spec := cluster.Namespace(t), newSpec()
	spec.Variables = &map[string]string{"OF_THE_RUN": "sesame"}
	b := open(t, newBackend(t, ns.Access, kubernetes.Config{Env: []string{"not a name=1", "FORWARDED=it's\n$(a) sesame"}}), spec)
	b.expect(`echo "$FORWARDED" $OF_THE_RUN ${PATH%%:*}; env | grep -c ^_d_main`, "it's $(a) sesame sesame /sandbox/home/.local/bin 0")
	b.expect(`cat /proc/[0-9]*/cmdline /proc/1/environ 2>/dev/null | grep -ac 'ses[a]me'`, "0")
	if pod := ns.Do(http.MethodGet, "pods/"+b.pod(), "").Raw; strings.Contains(pod, "sesame") {
		t.Errorf("the cluster keeps a variable: %s", pod)
	}
}

func TestSettingsAndTheTemplateShapeThePod(t *testing.T) {
	t.Parallel()
	ns := cluster.Namespace(t)
	cluster.Do(t, http.MethodPost, "/apis/node.k8s.io/v1/runtimeclasses", "metadata: {name: "+ns.Name+"}\nhandler: runc")
	template := "\uFEFF" + strings.ReplaceAll(`metadata:
  name: ignored
  labels: {team: ops, drover.store: ignored}
spec:
  restartPolicy: Always
  securityContext: {runAsUser: 1234, fsGroup: 99}
  tolerations: [{key: spot, operator: Exists}]
  volumes: [{name: cache, emptyDir: {}}]
  containers:
    - name: sandbox
      image: ignored
      env: [{name: TEAM, value: ops}]
      volumeMounts: [{name: cache, mountPath: /cache}]
`, "\n", "\r\n")
	spec := newSpec()
	spec.Dir = "made/here"
	b := open(t, newBackend(t, ns.Access, kubernetes.Config{
		RuntimeClass: ns.Name, NodeSelector: map[string]string{"kubernetes.io/os": "linux"}, Tolerations: []string{"pool=agents:noschedule"},
		PullSecrets: []string{"registry"}, PodTemplate: write(t, "pod.yaml", template),
	}), spec)
	b.expect(`id -u; echo $TEAM $PWD; touch /cache/file && stat -c %a .`, "1234 ops /sandbox/workspace/made/here 755")
	pod := ns.Do(http.MethodGet, "pods/"+b.pod(), "")
	for path, want := range map[string]string{
		"spec.runtimeClassName": ns.Name, `spec.nodeSelector.kubernetes\.io/os`: "linux", "spec.imagePullSecrets.0.name": "registry",
		"spec.tolerations.0|@ugly": `{"key":"pool","operator":"Equal","value":"agents","effect":"NoSchedule"}`, "spec.tolerations.1.key": "spot",
		"metadata.labels.team": "ops", `metadata.labels.drover\.store`: spec.Store, "spec.restartPolicy": "Never",
	} {
		if got := pod.Get(path).String(); got != want {
			t.Errorf("%s is %s, want %s", path, got, want)
		}
	}
}

func TestAPodWithAFolderOfItsNodeIsNotIsolated(t *testing.T) {
	t.Parallel()
	ns := cluster.Namespace(t)
	cluster.Do(t, http.MethodPatch, "/api/v1/namespaces/"+ns.Name, `{"metadata": {"labels": null}}`)
	template := write(t, "pod.yaml", "spec: {volumes: [{name: node, hostPath: {path: "+t.TempDir()+"}}]}")
	if open(t, newBackend(t, ns.Access, kubernetes.Config{PodTemplate: template}), newSpec()).Info().Isolated {
		t.Error("it counts as isolated")
	}
}

func TestBadSettingsAreNamedBeforeAnyPodIsMade(t *testing.T) {
	t.Parallel()
	ns := cluster.Namespace(t)
	template := func(text string) kubernetes.Config { return kubernetes.Config{PodTemplate: write(t, "pod.yaml", text)} }
	for said, cfg := range map[string]kubernetes.Config{
		`"a=b:Never" is not KEY`:            {Tolerations: []string{"a=b:Never"}},
		"kubernetes_request_ratio is 2":     {RequestRatio: 2},
		`RuntimeClass "gvisor" not found`:   {RuntimeClass: "gvisor"},
		"/no/pod.yaml: no such file":        {PodTemplate: "/no/pod.yaml"},
		"pod.yaml: yaml: line 2":            template("spec:\n\ta: b"),
		"pod.yaml, line 1":                  template("- spec"),
		`"tolerations" is not a pod's`:      template("tolerations: []"),
		`"kind" is not a pod's`:             template("kind: Deployment"),
		"put that in quotes":                template("spec: {nodeSelector: {1: a}}"),
		"spec.containers cannot be a":       template("spec: {containers: sandbox}"),
		`name it "sandbox"`:                 template("spec: {containers: [{name: main}]}"),
		"among drover's own files":          template("spec: {containers: [{name: sandbox, volumeMounts: [{name: a, mountPath: /sandbox/workspace}]}]}"),
		`unknown field "spec.nodeSelecter"`: template("spec: {nodeSelecter: {a: b}}"),
		"correct that in the template /":    template("spec: {hostname: [a]}"),
		`violates PodSecurity "restricted:`: template("spec: {securityContext: {runAsUser: 0}}"),
	} {
		backend := newBackend(t, ns.Access, cfg)
		_, err := backend.Open(t.Context(), newSpec())
		expectError(t, err, said)
		expectError(t, backend.Check(t.Context()), said)
	}
	backend, spec := newBackend(t, ns.Access, kubernetes.Config{}), newSpec()
	testenv.NoError(t, backend.Check(t.Context()))
	spec.WritableRoot = true
	_, err := backend.Open(t.Context(), spec)
	expectError(t, err, "a writable root")
	if pods := ns.Pods(); len(pods) > 0 {
		t.Errorf("there are the pods %q", pods)
	}
}
