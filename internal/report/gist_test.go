package report

import "testing"

func TestTheSameTroubleHasTheSameGist(t *testing.T) {
	for _, c := range []struct {
		a, b string
		same bool
	}{
		{"timed out after 1m2.5s at 2030-01-02T03:04:05Z", "timed out after 59s at 2030-01-03T13:14:15.5Z", true},
		{"dial 127.0.0.1:40112 failed in run_0a1b2c3d4e5f6a7b", "dial 127.0.0.1:5113 failed in run_ffffffff0000aaaa", true},
		{"request 3f2504e0-4f89-11d3-9a0c-0305e82c3301, pid 31337", "request a6e5c1f2-0b7d-4c3e-8f21-9d4b6a7c8e90, pid 4242", true},
		{"HTTP 500", "HTTP 401", false},
		{"the script exited with 1", "the script exited with 2", false},
		{"db1 is down", "db2 is down", false},
		{"no model claude-sonnet-5-6", "no model claude-haiku-4-5", false},
	} {
		if a, b := Gist(c.a), Gist(c.b); (a == b) != c.same {
			t.Errorf("%q and %q", a, b)
		}
	}
}
