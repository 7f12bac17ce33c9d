package kubernetes

import (
	"encoding/json"
	"testing"

	"github.com/tidwall/gjson"
	"pgregory.net/rapid"

	"github.com/drover-fleet/drover/backends"
	"github.com/drover-fleet/drover/internal/testenv"
)

// anyObject draws from the keys that the backend itself sets, so that they clash often.
func anyObject(t *rapid.T, depth int) object {
	keys := []string{"metadata", "spec", "name", "labels", "containers", "image", "restartPolicy", "command", "drover.store"}
	drawn := object{}
	for _, key := range rapid.SliceOfN(rapid.SampledFrom(keys), 0, 4).Draw(t, "keys") {
		switch rapid.IntRange(0, min(4, 2+2*depth)).Draw(t, "kind") {
		case 0:
			drawn[key] = nil
		case 1:
			drawn[key] = containerName
		case 2:
			drawn[key] = []any{"word"}
		case 3:
			drawn[key] = anyObject(t, depth-1)
		case 4:
			drawn[key] = []any{anyObject(t, depth-1), "word", anyObject(t, depth-1)}
		}
	}
	return drawn
}

func TestNoTemplateChangesWhatTheBackendReliesOn(t *testing.T) {
	defaults := testenv.Must((&Config{}).defaults(backends.Resources{}))(t)
	encode := func(o object) string { return string(testenv.Must(json.Marshal(o))(t)) }
	before := encode(defaults)
	testenv.Property(t, func(t *rapid.T) {
		store := rapid.String().Draw(t, "store")
		pod := encode(merge(merge(defaults, anyObject(t, 3)), essentials("pod", backends.Spec{Store: store}, "picked", backends.Resources{})))
		for path, want := range map[string]string{
			"metadata.name": "pod", `metadata.annotations.drover\.store`: store, `metadata.labels.drover\.store`: labelValue(store), "spec.restartPolicy": "Never",
			`spec.containers.#(name=="sandbox").image`: "picked", `spec.containers.#(name=="sandbox").command.0`: "/bin/sh",
		} {
			if got := gjson.Get(pod, path).String(); got != want {
				t.Fatalf("%s is %q in %s", path, got, pod)
			}
		}
		if !validLabel().MatchString(labelValue(store)) || encode(defaults) != before {
			t.Fatalf("the label is %q, and the defaults are %s", labelValue(store), encode(defaults))
		}
	})
}
