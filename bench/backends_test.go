package bench

import (
	"io"
	"testing"
	"time"

	"github.com/docker/docker/api/types/container"

	"github.com/drover-fleet/drover/internal/testenv"
	"github.com/drover-fleet/drover/internal/testenv/dockertest"
	"github.com/drover-fleet/drover/queue"
)

const commandSamples = 80

func BenchmarkDocker(b *testing.B) {
	ctx, docker, image, mount := b.Context(), engine.Client(b), engine.Image(b, dockertest.Bash), outputs(b)+":/outputs:ro"
	box := testenv.Must(docker.ContainerCreate(ctx, &container.Config{Image: image, Cmd: []string{"sleep", "600"}}, &container.HostConfig{Binds: []string{mount}}, nil, nil, ""))(b)
	testenv.NoError(b, docker.ContainerStart(ctx, box.ID, container.StartOptions{}))
	baseline := medianMs(repeat(commandSamples, func() time.Duration {
		return timed(func() {
			made := testenv.Must(docker.ContainerExecCreate(ctx, box.ID, container.ExecOptions{Cmd: []string{"bash", "-c", "cat /outputs/0"}, AttachStdout: true}))(b)
			stream := testenv.Must(docker.ContainerExecAttach(ctx, made.ID, container.ExecAttachOptions{}))(b)
			defer stream.Close()
			if testenv.Must(io.Copy(io.Discard, stream.Reader))(b) < 1024 {
				b.Fatal("the exec gave too little")
			}
		})
	}))
	testenv.NoError(b, docker.ContainerRemove(ctx, box.ID, container.RemoveOptions{Force: true}))

	eachFsync(b, atMost(0.1, "1/10"), func(b *testing.B, fsync string, t target) {
		f := newFleet(b, fsync, "DOCKER_HOST="+engine.Host(b), "TERMINAL_DOCKER_VOLUMES="+mount)
		f.model.dir = "/outputs"
		f.start("worker")
		own := f.commandTimes(f.run(queue.Job{Prompt: task(commandSamples), Backend: "docker", Image: image}))
		compare(label("One command in Docker", fsync), "ms", medianMs(own), baseline, t)
	})
}
