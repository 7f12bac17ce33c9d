package e2e

import (
	"os"
	"strings"
	"testing"

	"github.com/drover-fleet/drover/internal/testenv"
)

func TestTheChartAndComposeGiveRedisTheRecommendedSettings(t *testing.T) {
	t.Parallel()
	type composeFile struct {
		Services struct{ Redis struct{ Command []string } }
	}
	compose := documents[composeFile](t, string(testenv.Must(os.ReadFile("../compose.yaml"))(t)))[0]
	var pod podSpec
	for _, o := range documents[kubeObject](t, renderChart(t)) {
		if o.Kind == "StatefulSet" {
			testenv.NoError(t, o.Spec.Template.Spec.Decode(&pod))
		}
	}
	for _, args := range [][]string{compose.Services.Redis.Command, pod.Containers[0].Args} {
		wantIn(t, strings.Join(args, " "), "--appendonly yes", "--appendfsync always", "--maxmemory-policy noeviction", "--hash-max-listpack-value 1024")
	}
}
