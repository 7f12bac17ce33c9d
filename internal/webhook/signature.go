package webhook

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"strconv"
	"strings"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
)

// clockTolerance is how far a signed time may be from this server's.
const clockTolerance = 5 * time.Minute

// Verify reports whether a request proves that its sender has the secret. It also returns the
// request's marks: a request that shares one with an earlier request repeats it.
//
// Each signature that is right gives a mark of what it covers, so a copy of the request is
// known whichever of its headers are changed or dropped.
func Verify(secret string, header http.Header, body []byte, now time.Time) (marks []string, signed bool) {
	if secret == "" {
		return nil, false
	}
	id := cmp.Or(
		header.Get("X-Gitea-Delivery"), header.Get("X-GitHub-Delivery"), header.Get("Webhook-Id"),
		header.Get("Idempotency-Key"), header.Get("X-Gitlab-Event-UUID"), header.Get("X-Request-ID"),
	)
	// Whoever has seen a request with the bare secret can make any other, so there the id can be believed.
	hasToken := hmac.Equal(digest([]byte(header.Get("X-Gitlab-Token"))), digest([]byte(secret)))
	// GitHub signs a whole form, and Gitea the payload in it.
	if payload := payloadOf(body); signsBody(secret, header, body) || signsBody(secret, header, payload) || hasToken && id == "" {
		marks = append(marks, mark("body", payload))
	}
	if stamp := header.Get("X-Webhook-Timestamp"); isRecent(stamp, now) {
		covered := append([]byte(stamp+"."), body...)
		if isHex(header.Get("X-Webhook-Signature-V2"), mac(secret, covered)) {
			marks = append(marks, mark("timed", covered))
		}
	}
	if isStandard(secret, header, body, now) {
		marks = append(marks, mark("id", []byte(header.Get("Webhook-Id"))))
	}
	if len(marks) == 0 && !hasToken {
		return nil, false
	}
	if id != "" {
		marks = append(marks, mark("id", []byte(id)))
	}
	return marks, true
}

// signsBody checks the signatures of GitHub, Gitea and Hermes's first version, which differ only in their header.
func signsBody(secret string, header http.Header, body []byte) bool {
	sum := mac(secret, body)
	return isHex(strings.TrimPrefix(header.Get("X-Hub-Signature-256"), "sha256="), sum) ||
		isHex(header.Get("X-Gitea-Signature"), sum) || isHex(header.Get("X-Webhook-Signature"), sum)
}

// isStandard checks a signature of Standard Webhooks, whose secrets are in base64 if they have its prefix.
func isStandard(secret string, header http.Header, body []byte, now time.Time) bool {
	verifier, err := standardwebhooks.NewWebhookRaw([]byte(secret))
	if strings.HasPrefix(secret, "whsec_") {
		verifier, err = standardwebhooks.NewWebhook(secret)
	}
	return err == nil && isRecent(header.Get("Webhook-Timestamp"), now) && verifier.VerifyIgnoringTimestamp(body, header) == nil
}

func isRecent(stamp string, now time.Time) bool {
	seconds, err := strconv.ParseInt(stamp, 10, 64)
	return err == nil && seconds >= now.Add(-clockTolerance).Unix() && seconds <= now.Add(clockTolerance).Unix()
}

func mac(secret string, covered []byte) []byte {
	hash := hmac.New(sha256.New, []byte(secret))
	hash.Write(covered)
	return hash.Sum(nil)
}

func isHex(text string, sum []byte) bool {
	given, err := hex.DecodeString(text)
	return err == nil && hmac.Equal(given, sum)
}

func digest(data []byte) []byte {
	sum := sha256.Sum256(data)
	return sum[:]
}

func mark(kind string, data []byte) string { return kind + ":" + hex.EncodeToString(digest(data)[:16]) }
