package queue

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"
	"go.uber.org/zap"

	"github.com/drover-fleet/drover/internal/testenv"
)

// startSentinel returns the address of a Sentinel that knows the master as "main".
func startSentinel(t *testing.T, master *testenv.Redis) string {
	t.Helper()
	addr, settings := testenv.FreeAddr(t), filepath.Join(t.TempDir(), "sentinel.conf")
	host, port, _ := net.SplitHostPort(addr)
	text := fmt.Sprintf("bind %s\nport %s\nsentinel monitor main %s 1\n", host, port, strings.Replace(master.Addr, ":", " ", 1))
	testenv.NoError(t, os.WriteFile(settings, []byte(text), 0o600))
	cmd := exec.Command(testenv.Need(t, "redis-server"), settings, "--sentinel")
	testenv.NoError(t, cmd.Start())
	t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	client := redis.NewSentinelClient(&redis.Options{Addr: addr})
	defer client.Close()
	testenv.Eventually(t, "Sentinel answers", func() bool { return client.Ping(t.Context()).Err() == nil })
	return addr
}

func TestAWrongOrMissingMasterNameIsNamedWithItsFix(t *testing.T) {
	t.Parallel()
	master := testenv.StartRedis(t)
	sentinel, down := startSentinel(t, master), testenv.FreeAddr(t)
	open(t, "redis://"+sentinel+"?master_name=main")

	const wrong, missing = `knows no master named "mian": set master_name in DROVER_REDIS_URL`, "names no master: set master_name in DROVER_REDIS_URL"
	for url, said := range map[string]string{
		sentinel + "?master_name=mian":              wrong,
		sentinel + "?master_name=mian&addr=" + down: wrong,
		sentinel:                          missing,
		sentinel + "/1":                   missing,
		sentinel + "?master_name=":        missing,
		sentinel + "?addr=" + down:        missing,
		master.Addr + "?master_name=main": "is no Sentinel: remove master_name from DROVER_REDIS_URL",
		down + "?master_name=main":        "cannot reach Redis",
	} {
		if _, err := Open(t.Context(), Config{URL: "redis://" + url}, zap.NewNop()); err == nil || !strings.Contains(err.Error(), said) {
			t.Errorf("%s: got %v, want %q", url, err, said)
		}
	}
}

func TestASentinelThatHasForgottenItsMasterIsAnOutageAndNotAnEmptyStore(t *testing.T) {
	t.Parallel()
	master := testenv.StartRedis(t)
	addr := startSentinel(t, master)
	s := open(t, "redis://"+addr+"?master_name=main")
	sentinel := redis.NewSentinelClient(&redis.Options{Addr: addr})
	defer sentinel.Close()
	testenv.NoError(t, sentinel.Remove(t.Context(), "main").Err())

	// A new client has no connection from before.
	client := s.dialer.client()
	defer client.Close()
	if err := client.Get(t.Context(), "drover:any").Err(); errors.Is(err, redis.Nil) || !isPassing(err) {
		t.Errorf("got %v", err)
	}
}
