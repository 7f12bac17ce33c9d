package deliver

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"
	"go.uber.org/zap"

	"github.com/drover-fleet/drover/internal/deliver/delivertest"
	"github.com/drover-fleet/drover/internal/testenv"
)

// onEachStore runs a test on a real Redis and on the in-memory one.
func onEachStore(t *testing.T, test func(*testing.T, *Outbox)) {
	t.Parallel()
	t.Run("redis", func(t *testing.T) {
		t.Parallel()
		test(t, NewOutbox(testenv.StartRedis(t).Client()))
	})
	t.Run("memory", func(t *testing.T) {
		t.Parallel()
		client := redis.NewClient(&redis.Options{Addr: miniredis.RunT(t).Addr()})
		t.Cleanup(func() { _ = client.Close() })
		test(t, NewOutbox(client))
	})
}

// drain starts a drain, which crash ends with no word to Redis.
func drain(t *testing.T, o *Outbox, targets Targets) (crash func()) {
	ctx, cancel := context.WithCancel(t.Context())
	sender := newSender(t, targets)
	var running sync.WaitGroup
	running.Go(func() { o.Drain(ctx, ctx, sender, zap.NewNop()) })
	crash = func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(crash)
	return crash
}

func awaitDelivery(t *testing.T, o *Outbox, id, target, state, reason string) {
	t.Helper()
	testenv.Eventually(t, fmt.Sprintf("%s is %s for %s (%s)", id, state, target, reason), func() bool {
		all, err := o.Deliveries(t.Context(), id)
		testenv.NoError(t, err)
		for _, delivery := range all[id] {
			if delivery.Target == target {
				return delivery.State == state && strings.Contains(delivery.Error, reason)
			}
		}
		return false
	})
}

func TestMessagesArriveOnceAndInOrderPastSlowAndDeadTargets(t *testing.T) {
	onEachStore(t, func(t *testing.T, o *Outbox) {
		good := delivertest.StartWeb(t, nil)
		slow := delivertest.StartWeb(t, func(http.ResponseWriter, delivertest.Post) bool { <-t.Context().Done(); return true })
		for range 3 {
			drain(t, o, Targets{"good": {URL: good.URL}, "slow": {URL: slow.URL}, "dead": {URL: "http://" + testenv.FreeAddr(t)}})
		}
		for i := range 20 {
			testenv.NoError(t, o.Enqueue(t.Context(), Message{ID: fmt.Sprint(i / 2)}, []string{"dead", "good", "slow", "unset"}))
		}
		awaitDelivery(t, o, "9", "good", Delivered, "")
		awaitDelivery(t, o, "9", "dead", Pending, "refused")
		awaitDelivery(t, o, "9", "unset", Pending, "targets.unset.url")
		var order string
		for _, post := range good.Await(10) {
			order += post.Header.Get("Webhook-Id")
		}
		if order != "0123456789" {
			t.Errorf("got %s", order)
		}
	})
}

func TestARetryGoesOnFromThePartThatFailedAlsoAfterACrash(t *testing.T) {
	onEachStore(t, func(t *testing.T, o *Outbox) {
		o.lease = 2 * time.Second
		var requests atomic.Int32
		stuck := make(chan struct{})
		chat := delivertest.StartWeb(t, func(w http.ResponseWriter, _ delivertest.Post) bool {
			switch requests.Add(1) {
			case 2:
				w.WriteHeader(http.StatusServiceUnavailable)
			case 4:
				close(stuck)
				<-t.Context().Done()
			default:
				return false
			}
			return true
		})
		const discordLimit = 2000
		text := strings.Repeat("a", discordLimit) + strings.Repeat("b", discordLimit) + "ccc"
		testenv.NoError(t, o.Enqueue(t.Context(), Message{ID: "m", Text: text}, []string{discord}))
		crash := drain(t, o, Targets{discord: {URL: chat.URL}})
		testenv.Await(t, stuck, "the third part")
		crash()
		drain(t, o, Targets{discord: {URL: chat.URL}})
		awaitDelivery(t, o, "m", discord, Delivered, "")
		if posts := chat.Await(3); len(posts) != 3 || !strings.Contains(string(posts[1].Body), "bbb") || !strings.Contains(string(posts[2].Body), "ccc") {
			t.Errorf("got %d parts", len(posts))
		}
	})
}

func TestWhatCannotBeDeliveredIsGivenUpWithItsReason(t *testing.T) {
	onEachStore(t, func(t *testing.T, o *Outbox) {
		o.maxPending, o.patience = 2, 0
		picky := delivertest.StartWeb(t, func(w http.ResponseWriter, post delivertest.Post) bool {
			if post.Header.Get("Webhook-Id") != "b" {
				return false
			}
			http.Error(w, "too odd", http.StatusBadRequest)
			return true
		})
		for _, id := range []string{"a", "b", "c"} {
			testenv.NoError(t, o.Enqueue(t.Context(), Message{ID: id}, []string{"picky", "dead"}))
		}
		drain(t, o, Targets{"picky": {URL: picky.URL}, "dead": {URL: "http://" + testenv.FreeAddr(t)}})
		awaitDelivery(t, o, "a", "picky", Failed, "dropped")
		awaitDelivery(t, o, "b", "picky", Failed, "too odd")
		awaitDelivery(t, o, "c", "picky", Delivered, "")
		awaitDelivery(t, o, "c", "dead", Failed, "given up")
		testenv.Eventually(t, "only the messages' fates are left", func() bool { return len(o.redis.Keys(t.Context(), prefix+"*").Val()) == 3 })
		if key := prefix + "message:c"; o.redis.HExists(t.Context(), key, "body").Val() || o.redis.TTL(t.Context(), key).Val() <= 0 {
			t.Error("a message that has ended is kept whole, or for ever")
		}
	})
}
