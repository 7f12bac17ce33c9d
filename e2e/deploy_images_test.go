package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/drover-fleet/drover/internal/testenv"
	"github.com/drover-fleet/drover/internal/testenv/dockertest"
)

const (
	// firstRelease is the commit from whose chart and binary an upgrade is tested.
	firstRelease = "4ff7598"
	// currentImage is the name that the guide uses.
	currentImage, releasedImage = "registry.example.com/drover:1", "registry.example.com/drover:0"
)

// An operator types commands in a folder of their own.
type operator struct {
	t   *testing.T
	dir string
	env []string
}

// newOperator has no variable of the real environment except PATH, and so none of its clusters or engines.
func newOperator(t *testing.T, env ...string) operator {
	dir := t.TempDir()
	return operator{t, dir, append([]string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "REPO=" + testenv.Must(filepath.Abs(".."))(t)}, env...)}
}

func (o operator) try(script string, args ...string) (stdout, stderr string, err error) {
	var said strings.Builder
	cmd := exec.Command("bash", append([]string{"-euo", "pipefail", "-c", script, "bash"}, args...)...)
	cmd.Dir, cmd.Env, cmd.Stderr = o.dir, o.env, &said
	out, err := cmd.Output()
	return strings.TrimSpace(string(out)), said.String(), err
}

// do runs a script that must succeed, and returns its output.
func (o operator) do(script string, args ...string) string {
	o.t.Helper()
	stdout, stderr, err := o.try(script, args...)
	if err != nil {
		o.t.Fatalf("%s %q: %v\n%s\n%s", script, args, err, stdout, stderr)
	}
	return stdout
}

// guide returns the first block of docs/deploy.md that has the text, with each old string replaced by the next.
func guide(t *testing.T, text string, oldAndNew ...string) string {
	t.Helper()
	for i, part := range strings.Split(string(testenv.Must(os.ReadFile("../docs/deploy.md"))(t)), "```") {
		if _, block, _ := strings.Cut(part, "\n"); i%2 == 1 && strings.Contains(block, text) {
			return strings.NewReplacer(oldAndNew...).Replace(block)
		}
	}
	t.Fatalf("the guide has no block with %q", text)
	return ""
}

// prepareSources leaves what takes minutes and never changes in $CACHE: a base image, and the first release.
const prepareSources = `
mkdir -p "$CACHE"
if [ ! -e "$CACHE/debian.tar" ]; then
	mmdebstrap --quiet --variant=minbase bookworm debian.tar
	mv debian.tar "$CACHE"
fi
if [ ! -e "$CACHE/$1" ]; then
	mkdir first
	git -C "$REPO" archive "$1" | tar -x -C first
	make -C first build VERSION=0
	mv first "$CACHE/$1"
fi
make -C "$REPO" build VERSION=1
docker import "$CACHE/debian.tar" debian:bookworm-slim
docker build --network host -t redis:7.2-alpine - <<END
FROM debian:bookworm-slim
RUN apt-get update && apt-get install -y --no-install-recommends redis-server
WORKDIR /data
END`

// enterContext makes a folder in which the Dockerfile of the checkout $1 has that checkout's binary in place of its first stage.
const enterContext = `
cd "$(mktemp -d -p .)"
cp "$1/bin/drover" .
printf 'FROM scratch AS build\nCOPY drover /src/bin/drover\n' >Dockerfile
sed -n '/^FROM debian/,$p' "$1/Dockerfile" >>Dockerfile
`

// builtImages are in an archive that docker save wrote. released is a checkout of the first release.
type builtImages struct{ archive, released string }

// buildImages pulls none. It installs Debian's packages through this machine's own network.
func buildImages(t *testing.T) builtImages {
	testenv.Need(t, "mmdebstrap")
	var builder dockertest.Engine
	defer builder.Stop()
	cache := filepath.Join(testenv.Must(os.UserCacheDir())(t), "drover-test-cluster")
	o := newOperator(t)
	// Go and apt need the real environment.
	o.env = append(append(o.env, os.Environ()...), "CACHE="+cache, "DOCKER_HOST="+builder.Host(t), "DOCKER_CONTEXT=", "DOCKER_CONFIG="+o.dir, "DOCKER_BUILDKIT=0")
	built := builtImages{filepath.Join(o.dir, "images.tar"), filepath.Join(cache, firstRelease)}
	o.do(prepareSources, firstRelease)
	const build = "docker build --network host"
	o.do(enterContext+guide(t, "docker build", "docker build", build), testenv.Must(filepath.Abs(".."))(t))
	o.do(enterContext+build+" -t "+releasedImage+" .", built.released)
	o.do(`docker tag "$1" python:3.11-slim; docker save -o images.tar "$@" python:3.11-slim redis:7.2-alpine`, currentImage, releasedImage)
	return built
}
