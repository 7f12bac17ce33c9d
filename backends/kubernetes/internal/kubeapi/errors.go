package kubeapi

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/drover-fleet/drover/backends/internal/retry"
	"github.com/drover-fleet/drover/internal/net/httpjson"
	"github.com/drover-fleet/drover/internal/text/clip"
)

// ErrUnreachable means that no API server answered, so nothing is known of what was asked.
var ErrUnreachable = errors.New("cannot reach the Kubernetes API server")

// A status is the API server's own account of a failure.
type status struct {
	Kind, Reason, Message string
	Code                  int
	Details               struct{ Kind string }
}

func (s *status) Error() string { return clip.Bytes(s.Message, maxMessage, "…") }

// refusal is the error for a reply whose status is not 2xx.
func (c *Client) refusal(reply httpjson.Response) error {
	var said status
	if json.Unmarshal(reply.Body, &said) != nil || said.Kind != "Status" {
		// Whatever a proxy in between says, even 404, says nothing about a pod.
		return c.unreachable(fmt.Errorf("the answer was %s: %.200q", reply.Status, strings.TrimSpace(string(reply.Body))))
	}
	wait, _ := reply.RetryAfter()
	switch {
	case reply.StatusCode == http.StatusUnauthorized:
		// The next try has a new credential, and a new connection for its certificate.
		c.login.forget()
		c.Close()
		return retry.Transient(fmt.Errorf("%s does not accept the credentials: renew them in the kubeconfig", c.server), 0)
	case reply.StatusCode >= 500, reply.StatusCode == http.StatusTooManyRequests, said.Reason == "Conflict":
		return retry.Transient(&said, wait)
	}
	return &said
}

// IsNoSuchPod reports whether the API server itself has said that a pod does not exist.
func IsNoSuchPod(err error) bool {
	s, ok := errors.AsType[*status](err)
	return ok && s.Reason == "NotFound" && s.Details.Kind == "pods"
}

// IsForbidden reports whether a request was refused for want of a permission, or by an admission rule.
func IsForbidden(err error) bool {
	s, ok := errors.AsType[*status](err)
	return ok && s.Code == http.StatusForbidden
}

// IsMalformed reports whether the server could not read what it was sent, as for a field that it does not know.
func IsMalformed(err error) bool {
	s, ok := errors.AsType[*status](err)
	return ok && s.Code == http.StatusBadRequest
}

// IsOverQuota reports whether a ResourceQuota is used up, or has not been counted yet.
// The server has no code for that, only these words.
func IsOverQuota(err error) bool {
	s, ok := errors.AsType[*status](err)
	return ok && s.Code == http.StatusForbidden && (strings.Contains(s.Message, "exceeded quota: ") || strings.Contains(s.Message, "status unknown for quota: "))
}
