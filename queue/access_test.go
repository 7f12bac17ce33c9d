package queue

import (
	"fmt"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"
	"go.uber.org/zap"

	"github.com/drover-fleet/drover/internal/testenv"
)

// openAs opens a new Redis as a user with those rules.
func openAs(t *testing.T, rules string) *Store {
	t.Helper()
	server := testenv.StartRedis(t)
	check(t, server.Client().ACLSetUser(t.Context(), "drover", strings.Fields("on >secret "+rules)...).Err(), nil)
	return open(t, "redis://drover:secret@"+server.Addr)
}

func TestAWorkerDoesNotStartWithoutTheRightsThatItNeeds(t *testing.T) {
	t.Parallel()
	const enough = "+@all ~drover:* ~asynq:* &drover:* &asynq:*"
	for _, rules := range []string{"+@all ~drover:* ~asynq:* resetchannels", enough + " -@scripting", "+@all ~drover:* &*"} {
		_, err := openAs(t, rules).Consume(t.Context(), ConsumerConfig{Private: true, Concurrency: 1}, nil)
		if err == nil || !strings.Contains(err.Error(), enough) {
			t.Errorf("with %s, got %v", rules, err)
		}
	}
	s := openAs(t, enough)
	worker := consume(t, s, ConsumerConfig{})
	submit(t, s, Job{})
	worker.finish(worker.next(), Succeeded)
}

func TestARefusedNoticeLeavesNoChangeHalfMade(t *testing.T) {
	t.Parallel()
	s := openAs(t, "+@all ~* resetchannels")
	id := submit(t, s, Job{}).ID
	if run := testenv.Must(s.Cancel(t.Context(), id))(t); run.State != Cancelled || s.redis.ZScore(t.Context(), prefix+"expiry", id).Err() != nil {
		t.Errorf("the run is %s, or will never be removed", run.State)
	}
}

func TestARefusedInfoIsNamedAsARisk(t *testing.T) {
	t.Parallel()
	if risks := fmt.Sprint(openAs(t, "+@all -@dangerous ~* &*").Risks(t.Context())); !strings.Contains(risks, "refuses INFO") {
		t.Errorf("got risks %s", risks)
	}
}

func TestACertificateThatIsNotTrustedIsNamedWithItsFix(t *testing.T) {
	t.Parallel()
	// The client gives up during the handshake, so what the server would speak after it does not matter.
	server := httptest.NewTLSServer(nil)
	defer server.Close()
	if _, err := Open(t.Context(), Config{URL: "rediss://" + server.Listener.Addr().String()}, zap.NewNop()); err == nil || !strings.Contains(err.Error(), "SSL_CERT_FILE") {
		t.Errorf("got %v", err)
	}
}

func TestARedisClusterIsNamed(t *testing.T) {
	t.Parallel()
	_, busPort, _ := strings.Cut(testenv.FreeAddr(t), ":")
	node := testenv.StartRedis(t, "--cluster-enabled", "yes", "--cluster-port", busPort)
	check(t, node.Client().ClusterAddSlotsRange(t.Context(), 0, 16383).Err(), nil)
	for _, url := range []string{node.URL(), node.URL() + "/1"} {
		if _, err := Open(t.Context(), Config{URL: url}, zap.NewNop()); err == nil || !strings.Contains(err.Error(), "is a Redis Cluster") {
			t.Errorf("%s: got %v", url, err)
		}
	}
}

func TestFleetsInDifferentDatabasesShareNoChannel(t *testing.T) {
	t.Parallel()
	server := testenv.StartRedis(t)
	heard := server.Client().PSubscribe(t.Context(), "*")
	defer heard.Close()
	testenv.Must(heard.Receive(t.Context()))(t)
	s := open(t, server.URL()+"/1")
	worker := consume(t, s, ConsumerConfig{})
	id := submit(t, s, Job{}).ID
	lease := worker.next()
	check(t, lease.Append(t.Context(), entries("a")), nil)
	testenv.Must(s.Cancel(t.Context(), id))(t)

	for message := new(redis.Message); message.Payload != id; {
		message = testenv.Must(heard.ReceiveMessage(t.Context()))(t)
		if !strings.HasSuffix(message.Channel, "@1") {
			t.Errorf("it published on %s", message.Channel)
		}
	}
	testenv.Eventually(t, "the worker listens on its own database's channels", func() bool {
		return len(s.redis.PubSubChannels(t.Context(), prefix+"*@1").Val()) == 2
	})
}
