package queue

import (
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"
)

const (
	dialTimeout = 3 * time.Second
	// A thousand runs share this many connections. With more than a few, Redis
	// can sync the writes of many runs to disk at once.
	poolSize = 32
	// Each connection has two buffers. Most commands and replies fit in this size, and larger values bypass it.
	bufferSize = 8 << 10
)

// setMasterName is the fix for a wrong or a missing name.
const setMasterName = "set master_name in DROVER_REDIS_URL (redis://HOST:PORT?master_name=NAME) to a name that the Sentinel's command SENTINEL MASTERS lists"

// dialer makes clients for one Redis, single or behind Sentinel.
type dialer struct {
	// addr names the server in messages, without its password.
	addr string
	// master is the URL's master_name, if it names Sentinels.
	master string
	// disk is Config.Disk.
	disk string
	bare func() *redis.Client
}

func (d dialer) client() *redis.Client {
	client := d.bare()
	client.AddHook(slowLinkHook{})
	client.AddHook(errorHook{d.disk})
	return client
}

func newDialer(rawURL string) (dialer, error) {
	const want = "write it as redis://[:PASSWORD@]HOST:PORT[/DB], rediss://… or unix://PATH, with special characters percent-encoded"
	u, err := url.Parse(rawURL)
	if err != nil || !strings.Contains(rawURL, "://") {
		// The parser's message quotes the URL, password and all.
		return dialer{}, errors.New("the Redis URL is malformed: " + want)
	}
	query := u.Query()
	d := dialer{addr: u.Host + u.Path, master: query.Get("master_name")}
	switch {
	case d.master != "":
		d.bare, err = sentinelClient(rawURL)
	case query.Has("master_name"), query.Has("addr"):
		return dialer{}, errors.New("the Redis URL is for Sentinels, but names no master: " + setMasterName)
	default:
		d.bare, err = singleClient(rawURL)
	}
	if err != nil {
		return dialer{}, fmt.Errorf("the Redis URL is malformed (%w): %s", err, want)
	}
	return d, nil
}

func singleClient(rawURL string) (func() *redis.Client, error) {
	opt, err := redis.ParseURL(rawURL)
	if err != nil {
		return nil, err
	}
	setDefault(&opt.DialTimeout, dialTimeout)
	setDefault(&opt.PoolSize, poolSize)
	setDefault(&opt.ReadBufferSize, bufferSize)
	setDefault(&opt.WriteBufferSize, bufferSize)
	setDefault(&opt.DialerRetries, 1)
	setDefault(&opt.Protocol, 2)
	opt.ContextTimeoutEnabled, opt.DisableIdentity = true, true
	opt.MaintNotificationsConfig = &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
	return func() *redis.Client { return redis.NewClient(new(*opt)) }, nil
}

func sentinelClient(rawURL string) (func() *redis.Client, error) {
	opt, err := redis.ParseFailoverURL(rawURL)
	if err != nil {
		return nil, err
	}
	setDefault(&opt.DialTimeout, dialTimeout)
	setDefault(&opt.PoolSize, poolSize)
	setDefault(&opt.ReadBufferSize, bufferSize)
	setDefault(&opt.WriteBufferSize, bufferSize)
	setDefault(&opt.DialerRetries, 1)
	setDefault(&opt.Protocol, 2)
	opt.ContextTimeoutEnabled, opt.DisableIdentity = true, true
	return func() *redis.Client { return redis.NewFailoverClient(new(*opt)) }, nil
}

func setDefault[T comparable](field *T, value T) {
	var unset T
	if *field == unset {
		*field = value
	}
}
