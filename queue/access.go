package queue

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"

	"github.com/redis/go-redis/v9"

	"github.com/drover-fleet/drover/internal/text/lazy"
)

// CheckAccess returns an error if Redis refuses something that a fleet needs: scripts, keys or channels.
// An outage is no such error.
//
// Plumbing: a fleet's processes call it when they start.
func (s *Store) CheckAccess(ctx context.Context) error {
	err := s.call(ctx, accessScript).Err()
	if err == nil {
		err = s.redis.Publish(ctx, s.channel("nothing"), "").Err()
	}
	if err == nil || isPassing(err) {
		return nil
	}
	return s.connectionError(err)
}

// clusterWords are what Redis Cluster, and the services that are built like it, answer to our first requests.
var clusterWords = lazy.Regexp(`^(CROSSSLOT|MOVED|CLUSTERDOWN)|cluster mode|hash slot|non local key|without any input keys|undeclared key`)

// A Sentinel knows neither of our first commands, and a plain Redis does not know the one for Sentinels.
var (
	sentinelWords   = lazy.Regexp(`(?i)^ERR unknown command .(mget|select)\b`)
	noSentinelWords = lazy.Regexp(`(?i)^ERR unknown command .sentinel\b`)
)

// connectionError explains why Redis cannot be used.
func (s *Store) connectionError(err error) error {
	addr := s.dialer.addr
	refusal, answered := errors.AsType[redis.Error](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case errors.Is(err, ErrFull):
		return err
	case untrusted:
		return fmt.Errorf("cannot trust the Redis at %s (%w): use the host name that its certificate has, and name its authority's file in SSL_CERT_FILE", addr, err)
	case redis.IsAuthError(err):
		return fmt.Errorf("cannot sign in to Redis at %s (%w): put the right password in its URL", addr, err)
	case errors.Is(err, errNoSuchMaster):
		return fmt.Errorf("the Sentinel at %s knows no master named %.80q: %s", addr, s.dialer.master, setMasterName)
	case answered && s.dialer.master == "" && sentinelWords().MatchString(refusal.Error()):
		return fmt.Errorf("the Redis at %s answers as a Sentinel does, but its URL names no master: %s", addr, setMasterName)
	case answered && noSentinelWords().MatchString(refusal.Error()):
		return fmt.Errorf("the Redis at %s is no Sentinel: remove master_name from DROVER_REDIS_URL, or give a Sentinel's address there", addr)
	case answered && clusterWords().MatchString(refusal.Error()):
		return fmt.Errorf("the Redis at %s is a Redis Cluster or a serverless Redis (%w), which drover cannot use: "+
			"give it a single server, with cluster mode off, or Sentinel", addr, err)
	// A script reports a refusal under the general code.
	case redis.IsPermissionError(err), redis.HasErrorPrefix(err, "The user executing the script"), redis.HasErrorPrefix(err, "ACL failure"):
		return fmt.Errorf("the Redis at %s refuses drover's user (%w): allow its commands, keys and channels, "+
			"as with the ACL '+@all ~drover:* ~asynq:* &drover:* &asynq:*'", addr, err)
	}
	return fmt.Errorf("cannot reach Redis at %s (%w): start it, or correct its URL", addr, err)
}
