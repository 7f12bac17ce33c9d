package config

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/drover-fleet/drover/internal/text/lazy"
)

// AWS is what AWS's usual variables say, in the environment or in .env.
type AWS struct {
	AccessKeyID, SecretAccessKey, SessionToken string
	Region, Endpoint                           string
}

var (
	awsSecretVariables = []string{"AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"}
	awsFileSecret      = lazy.Regexp(`(?m)^\s*aws_(?:secret_access_key|session_token)\s*[=:]\s*(\S+)`)
)

// AWS returns the credentials and the addresses for blobs in S3.
func (l *Loaded) AWS() AWS {
	get := func(name string) string { return strings.TrimSpace(l.sources.lookup(name).text) }
	return AWS{
		AccessKeyID: get("AWS_ACCESS_KEY_ID"), SecretAccessKey: get("AWS_SECRET_ACCESS_KEY"), SessionToken: get("AWS_SESSION_TOKEN"),
		Region:   cmp.Or(get("AWS_REGION"), get("AWS_DEFAULT_REGION")),
		Endpoint: cmp.Or(get("AWS_ENDPOINT_URL_S3"), get("AWS_ENDPOINT_URL")),
	}
}

func (l *Loaded) blobsInS3() bool { return strings.HasPrefix(l.Blobs.URL, "s3://") }

// awsSecrets counts the variables also with no blobs.url, since a process then uses
// the blob store that its fleet has, which may be S3.
func (l *Loaded) awsSecrets() (secrets []string) {
	for _, name := range awsSecretVariables {
		// Redacting a stand-in such as "test" would mangle ordinary output.
		if text := l.sources.lookup(name).text; looksSecret(name, text) {
			secrets = append(secrets, text)
		}
	}
	if !l.blobsInS3() {
		return secrets
	}
	home, _ := os.UserHomeDir()
	shared, _ := os.ReadFile(cmp.Or(os.Getenv("AWS_SHARED_CREDENTIALS_FILE"), filepath.Join(home, ".aws", "credentials"))) // Most machines have none.
	for _, match := range awsFileSecret().FindAllStringSubmatch(string(shared), -1) {
		if looksSecret("SECRET", match[1]) {
			secrets = append(secrets, match[1])
		}
	}
	return secrets
}

// opensBlobStore reports whether a variable would give a command every run's files.
func (l *Loaded) opensBlobStore(name string) bool {
	return l.blobsInS3() && (name == "AWS_ACCESS_KEY_ID" || slices.Contains(awsSecretVariables, name))
}
