package testkit

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
)

// Program finds an outside program. Without it the test is skipped, unless
// MYNAH_REQUIRE_PROGRAMS says that all have been installed.
func Program(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil && os.Getenv("MYNAH_REQUIRE_PROGRAMS") != "" {
		t.Fatal(err)
	}
	if err != nil {
		t.Skipf("%s is not installed, so this test is skipped", name)
	}
	return path
}

// Eventually waits for something outside the process to hold, for up to two minutes.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	deadline := time.Now().Add(2 * time.Minute)
	for !holds() {
		if time.Now().After(deadline) {
			t.Fatalf("still waiting for %s", what)
		}
		time.Sleep(20 * time.Millisecond)
	}
}

// freePorts returns n different ports of the loopback address that are free now.
func freePorts(t Failer, n int) (ports []any) {
	for range n {
		listener := Must(net.Listen("tcp", "127.0.0.1:0"))(t)
		defer listener.Close()
		ports = append(ports, listener.Addr().(*net.TCPAddr).Port)
	}
	return ports
}

// startServer runs a program until the test ends. It is killed, since SeaweedFS is slow to obey SIGTERM.
func startServer(t testing.TB, program, args string) {
	if os.Getenv("MYNAH_FLEET") == "" {
		t.Skip("MYNAH_FLEET is not set; `make test-fleet` runs the tests that need Temporal and S3")
	}

	var output bytes.Buffer
	cmd := exec.CommandContext(t.Context(), Program(t, program), strings.Fields(args)...)
	cmd.Dir = t.TempDir()
	cmd.Stdout = &output
	cmd.Stderr = &output
	Check(t, cmd.Start())

	t.Cleanup(func() {
		_ = cmd.Wait() // Being killed is an error too.
		if cmd.ProcessState.Exited() {
			t.Errorf("%s ended by itself: %s", program, output.Bytes()[max(0, output.Len()-2000):])
		}
	})
}

// StartTemporal runs a development server on loopback, and returns its address.
func StartTemporal(t testing.TB) string {
	port := freePorts(t, 1)[0]
	address := fmt.Sprint("127.0.0.1:", port)
	startServer(t, "temporal", fmt.Sprint("server start-dev --headless --disable-config-file --log-level error --ip 127.0.0.1 --port ", port))

	Eventually(t, "Temporal", func() bool {
		return exec.CommandContext(t.Context(), "temporal", "workflow", "count", "--address", address).Run() == nil
	})
	return address
}

// Bucket is the one that StartS3 makes.
const Bucket = "mynah"

// StartS3 runs SeaweedFS on loopback and puts its credentials into the environment. It returns its URL and a client.
func StartS3(t testing.TB) (string, *minio.Client) {
	const key = "tester"
	const secret = "SECRETofTheStore"
	t.Setenv("AWS_ACCESS_KEY_ID", key)
	t.Setenv("AWS_SECRET_ACCESS_KEY", secret)
	t.Setenv("AWS_REGION", "us-east-1")
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")

	ports := freePorts(t, 8)
	startServer(t, "weed", fmt.Sprintf(`server -dir=. -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false -master.volumeSizeLimitMB=1024 -volume.max=100 -volume.minFreeSpace=0
		-s3 -s3.port.iceberg=0 -s3.port=%d -s3.port.grpc=%d -master.port=%d -master.port.grpc=%d -volume.port=%d -volume.port.grpc=%d -filer.port=%d -filer.port.grpc=%d`, ports...))
	host := fmt.Sprint("127.0.0.1:", ports[0])
	client := Must(minio.New(host, &minio.Options{Creds: credentials.NewStaticV4(key, secret, ""), MaxRetries: 1, Region: "us-east-1"}))(t)

	Eventually(t, "SeaweedFS", func() bool {
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
		defer cancel()
		_ = client.MakeBucket(ctx, Bucket, minio.MakeBucketOptions{}) // If this fails, so does the write.
		_, err := client.PutObject(ctx, Bucket, "up", strings.NewReader("up"), 2, minio.PutObjectOptions{})
		return err == nil
	})
	return "http://" + host, client
}
