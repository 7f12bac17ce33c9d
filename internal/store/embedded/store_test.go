package embedded

import (
	"context"
	"errors"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/drover-fleet/drover/internal/store/embedded/keeper"
	"github.com/drover-fleet/drover/internal/testenv"
)

func TestKeepsDataAndLeavesNothingRunning(t *testing.T) {
	long := filepath.Join(t.TempDir(), strings.Repeat("long", 40))
	testenv.NoError(t, os.Mkdir(long, 0o700))
	homes := []string{newHome(t), long}
	t.Setenv("TMPDIR", long)
	for _, home := range homes {
		store := open(t, Options{Home: home})
		wantReply(t, "OK", store.URL(), "SET", "k", "v")
		wantReply(t, "map[appendfsync:always]", store.URL(), "CONFIG", "GET", "appendfsync")
		wantReply(t, "map[port:0]", store.URL(), "CONFIG", "GET", "port")
		socketDir := filepath.Dir(testenv.Must(url.Parse(store.URL()))(t).Path)
		if mode := testenv.Must(os.Stat(socketDir))(t).Mode().Perm(); mode != 0o700 || !store.Durable() || store.HasFleet() {
			t.Errorf("socket folder %v, durable %v, fleet %v", mode, store.Durable(), store.HasFleet())
		}
		testenv.NoError(t, store.Close())
		wantStopped(t, home)
		if _, err := os.Stat(socketDir); err == nil {
			t.Errorf("%s is left behind", socketDir)
		}
		wantReply(t, "v", open(t, Options{Home: home}).URL(), "GET", "k")
	}
}

func TestCommandsStartedAtOnceShareOneRedis(t *testing.T) {
	home := newHome(t)
	var users []*user
	for range 8 {
		users = append(users, startUser(t, home, ""))
	}
	for i, h := range users {
		wantReply(t, string(rune('1'+i)), h.url(t), "INCR", "n")
	}
	for _, h := range users {
		testenv.NoError(t, h.input.Close())
	}
	for _, h := range users {
		testenv.NoError(t, h.Wait())
	}
	wantStopped(t, home)
	if n := strings.Count(string(testenv.Must(os.ReadFile(filepath.Join(home, "store", "redis.log")))(t)), "just started"); n != 1 {
		t.Errorf("Redis started %d times", n)
	}
}

func TestStartingWhileItStopsLosesNothing(t *testing.T) {
	home := newHome(t)
	var wg sync.WaitGroup
	for range 3 {
		wg.Go(func() {
			for range 10 {
				store, err := Open(t.Context(), Options{Home: home})
				if err == nil {
					_, err = do(store.URL(), "INCR", "n")
					err = errors.Join(err, store.Close())
				}
				if err != nil {
					t.Error(err)
				}
			}
		})
	}
	wg.Wait()
	wantStopped(t, home)
	h := startUser(t, home, "")
	h.url(t)
	h.kill()
	wantReply(t, "30", open(t, Options{Home: home}).URL(), "GET", "n")
}

func TestStopsAfterItsLastUserIsKilledWhoseChildLivesOn(t *testing.T) {
	home := newHome(t)
	first := open(t, Options{Home: home})
	last := startUser(t, home, "parent")
	address := last.url(t)
	testenv.NoError(t, first.Close())
	wantReply(t, "PONG", address, "PING")
	last.kill()
	testenv.Eventually(t, "the store stops", func() bool { return stopped(t, home) })
}

func TestCtrlCDoesNotReachRedis(t *testing.T) {
	home := newHome(t)
	starter := startUser(t, home, "")
	starter.url(t)
	store := open(t, Options{Home: home})
	keeperPID, server := pids(t, home)
	if group := testenv.Must(syscall.Getpgid(server))(t); group != server {
		t.Errorf("Redis is in group %d, not in its own", group)
	}
	testenv.NoError(t, syscall.Kill(-starter.Process.Pid, syscall.SIGINT))
	_ = starter.finish()
	wantReply(t, "PONG", store.URL(), "PING")
	if !lives(keeperPID) || !lives(server) {
		t.Error("the signal ended the keeper or Redis")
	}
}

func crashRedis(t *testing.T, home string, store *Store) {
	t.Helper()
	wantReply(t, "OK", store.URL(), "SET", "k", "kept")
	_, old := pids(t, home)
	testenv.NoError(t, syscall.Kill(old, syscall.SIGKILL))
	testenv.Eventually(t, "Redis is back", func() bool {
		_, server := pids(t, home)
		_, err := do(store.URL(), "PING")
		return server != old && err == nil
	})
	wantReply(t, "kept", store.URL(), "GET", "k")
}

func killKeeper(t *testing.T, home string) (keeperPID, server int) {
	t.Helper()
	keeperPID, server = pids(t, home)
	testenv.NoError(t, syscall.Kill(keeperPID, syscall.SIGKILL))
	testenv.Eventually(t, "the keeper is dead", func() bool { return !lives(keeperPID) })
	return keeperPID, server
}

func TestSurvivesTheDeathOfRedisAndOfItsKeeper(t *testing.T) {
	home := newHome(t)
	store := open(t, Options{Home: home})
	crashRedis(t, home, store)

	oldKeeper, oldServer := killKeeper(t, home)
	testenv.Eventually(t, "the user starts a keeper", func() bool {
		keeperPID, _ := pids(t, home)
		return keeperPID != oldKeeper
	})
	testenv.NoError(t, open(t, Options{Home: home}).Close())
	if _, server := pids(t, home); server != oldServer || !lives(server) {
		t.Fatal("the new keeper did not adopt Redis")
	}
	crashRedis(t, home, store)

	killKeeper(t, home)
	testenv.NoError(t, store.Close())
	testenv.Eventually(t, "the store stops", func() bool { return stopped(t, home) })
}

func TestNoSecondRedisOpensTheFilesOfASilentOne(t *testing.T) {
	home := newHome(t)
	h := startUser(t, home, "")
	path := testenv.Must(url.Parse(h.url(t)))(t).Path
	testenv.NoError(t, h.Process.Signal(syscall.SIGSTOP))
	oldKeeper, orphan := killKeeper(t, home)
	h.kill()
	testenv.NoError(t, os.Rename(path, path+".away"))

	next := startUser(t, home, "")
	testenv.Eventually(t, "a keeper starts", func() bool {
		keeperPID, _ := pids(t, home)
		return keeperPID != oldKeeper
	})
	if held := testenv.Must(testenv.Must(keeper.OpenFolder(filepath.Join(home, "store"), false))(t).IsHeld(keeper.DataLock))(t); !held {
		t.Error("Redis does not hold the lock on its files")
	}
	testenv.NoError(t, os.Rename(path+".away", path))
	wantReply(t, "PONG", next.url(t), "PING")
	if _, server := pids(t, home); server != orphan {
		t.Error("a second Redis started")
	}
	testenv.NoError(t, next.finish())
	testenv.Eventually(t, "the store stops", func() bool { return stopped(t, home) })
}

func TestShortCommandsDoNotGrowTheLogForEver(t *testing.T) {
	home := newHome(t)
	store := open(t, Options{Home: home})
	wantReply(t, "OK", store.URL(), "SET", "k", strings.Repeat("x", 1<<20))
	wantReply(t, "OK", store.URL(), "SET", "k", "small")
	testenv.NoError(t, store.Close())
	wantReply(t, "small", open(t, Options{Home: home}).URL(), "GET", "k")
	if info := testenv.Must(os.Stat(filepath.Join(home, "store", "appendonlydir", "appendonly.aof.2.incr.aof")))(t); info.Size() > 1000 {
		t.Errorf("the log holds %d bytes", info.Size())
	}
}

func TestACancelledOpenLeavesNothingRunning(t *testing.T) {
	home := newHome(t)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	store, err := Open(ctx, Options{Home: home})
	if err == nil {
		testenv.NoError(t, store.Close())
	} else if !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	if keeperPID, server := pids(t, home); lives(keeperPID) || server != 0 && lives(server) {
		t.Error("the keeper or Redis is left running")
	}
}

func TestAFailedStartGivesTheReasonAndTheFix(t *testing.T) {
	home := newHome(t)
	testenv.NoError(t, open(t, Options{Home: home}).Close())
	log := filepath.Join(home, "store", "appendonlydir", "appendonly.aof.1.incr.aof")
	testenv.NoError(t, os.WriteFile(log, []byte("garbage\r\n"), 0o600))
	_, err := Open(t.Context(), Options{Home: home, AllowMemory: true})
	wantError(t, err, "Bad file format", "redis-check-aof --fix '"+home)
	wantStopped(t, home)

	_, err = Open(t.Context(), Options{Home: log})
	wantError(t, err, "not a directory", "DROVER_HOME")

	// This stands in for Redis 6, which cannot be installed beside 7.
	bin := t.TempDir()
	testenv.NoError(t, os.WriteFile(filepath.Join(bin, "redis-server"), []byte("#!/bin/sh\necho 'Redis server v=6.0.16 sha=0'\nexit 1\n"), 0o700))
	t.Setenv("PATH", bin)
	_, err = Open(t.Context(), Options{Home: home})
	wantError(t, err, "version 6.0.16", "7 or later")
}

func TestWithoutRedisOnlyMemoryIsLeft(t *testing.T) {
	home := t.TempDir()
	t.Setenv("PATH", home)
	_, err := Open(t.Context(), Options{Home: home})
	wantError(t, err, keeper.InstallCommand())

	store := open(t, Options{Home: home, AllowMemory: true})
	if store.Durable() || store.HasFleet() || store.URL() == open(t, Options{Home: home, AllowMemory: true}).URL() {
		t.Error("a store in memory must be its command's own")
	}
	wantReply(t, "OK", store.URL(), "SET", "k", "v", "PX", 1)
	testenv.Eventually(t, "the key expires", func() bool { return testenv.Must(do(store.URL(), "EXISTS", "k"))(t) == "0" })
	_, err = do("redis://"+testenv.Must(url.Parse(store.URL()))(t).Host, "GET", "k")
	wantError(t, err, "NOAUTH")
}
