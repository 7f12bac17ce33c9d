package e2e

import (
	"net/http/httputil"
	"net/url"
	"strings"

	"github.com/drover-fleet/drover/internal/testenv"
	"github.com/drover-fleet/drover/internal/testenv/s3test"
)

// expectFiles has both the server and a worker read the blobs of the run that began the workspace.
func (i install) expectFiles(run string) {
	i.t.Helper()
	wantIn(i.t, i.drover("runs", "diff", run), "+kept")
	expectEnding(i.t, i.ended(i.drover("run", "--detach", "--workspace", "notes", "cat notes; echo more >>notes")), "", "kept")
}

// movesTheBlobs takes them from Redis to a claim, and from there to a bucket. It returns the values for that bucket.
func movesTheBlobs(i install, written, pods string) []string {
	t := i.t
	i.addVolume("ReadWriteMany")
	i.do(`kubectl create -f - <<<"$1"`, `{"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "blobs"},
		"spec": {"accessModes": ["ReadWriteMany"], "resources": {"requests": {"storage": "1Gi"}}}}`)
	i.upgrade(pods, guide(t, "claimName: blobs"))
	wantIn(t, i.do(guide(t, "blobs move file:")), "from Redis to file:///var/lib/drover-blobs")

	server := s3test.Start(t)
	endpoint := i.nodes.Serve(t, httputil.NewSingleHostReverseProxy(testenv.Must(url.Parse(server.Endpoint))(t)))
	ourBucket := []string{"s3://agents", "s3://" + s3test.Bucket, "https://s3.example.com", endpoint}
	i.do(guide(t, "generic bucket", "$KEY_ID", s3test.AccessKeyID, "$SECRET_KEY", s3test.SecretAccessKey))
	// One upgrade is the last step for the claim, and the first for the bucket.
	const keys = "envFromSecrets: [model, bucket]"
	wantIn(t, i.upgrade(pods, guide(t, "existingClaim: blobs"), keys), "file:///var/lib/drover-blobs")
	i.expectFiles(written)

	wantIn(t, i.do(guide(t, `blobs move "s3:`, ourBucket...)), "from file:///var/lib/drover-blobs to s3://")
	bucket := guide(t, "blobs: {url", ourBucket...)
	wantIn(t, i.upgrade(pods, keys, bucket), "s3://")
	i.expectFiles(written)
	return []string{keys, bucket}
}

func restoresABackup(i install, written string, values []string) {
	t := i.t
	i.drover("cron", "create", "0 3 1 1 *", "Say hello", "--name", "yearly")
	before := i.holdings()
	i.do(guide(t, "drover backup"))
	i.do(`helm uninstall drover --wait; kubectl delete pvc data-drover-redis-0`)
	i.addVolume("ReadWriteOnce")
	// The new install has another folder of the bucket, so its blobs can come only from the backup.
	for n := range values {
		values[n] = strings.Replace(values[n], "/drover?", "/restored?", 1)
	}
	i.do(guide(t, "drover restore", "fleet.yaml", withValues(len(values))), values...)
	wantIn(t, i.upgrade(values...), "3 workers alive", "1 scheduler alive", "/restored")
	i.expectToHold(before)
	i.expectFiles(written)
}
